//! The program cannot tell that kroof is there.

use super::*;

#[test]
fn the_programs_view_of_itself_is_unchanged() {
    for (kokkos, threads) in [(Kokkos::V3, 1), (Kokkos::V5, 2)] {
        let sandbox = Sandbox::new();
        let alone = sandbox
            .command(scenarios(kokkos))
            .arg("state")
            .threads(threads)
            .everything(true)
            .succeeds();
        let profiled = scenario(&sandbox, kokkos, "state")
            .threads(threads)
            .everything(true)
            .succeeds();
        assert_eq!(profiled.stdout, alone.stdout);
        assert_eq!(sound(sandbox.profile()).node("fill")["calls"], 20);
    }
}

#[test]
fn errno_and_trapping_arithmetic_survive_every_hook() {
    let hooks = "init push r for k end for k end pop pop copy Host end-copy mark m section 0 s start 0 stop 0 end-id 5 device 3 for g end finalize";
    let script = format!("set-state {hooks} check-state");
    for profile in profiles_of(&script) {
        assert_eq!(profile.node("k")["calls"], 2);
    }
}

#[test]
fn only_hooks_are_exported() {
    let listing = Sandbox::new()
        .command("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(tool_library())
        .succeeds();
    assert!(listing.stdout.lines().count() > 25);
    assert!(
        listing
            .stdout
            .lines()
            .all(|name| name.starts_with("kokkosp_")),
        "{}",
        listing.stdout
    );
}

#[test]
fn descriptors_that_the_program_has_reused_are_left_alone() {
    for profile in
        profiles_of("init for k end reuse-descriptors for k end pop finalize check-descriptors")
    {
        assert_eq!(profile.node("k")["calls"], 2);
    }
}

#[test]
fn a_static_program_gets_its_profile_and_keeps_its_keys() {
    let program =
        Program::c("tests/programs/library/host.c").flags(["-static", "-pthread", "-ldl", "-lm"]);
    let sandbox = Sandbox::new();
    let script = "set-key init push r for k end thread { for k end } join pop finalize check-key";
    (sandbox
        .command(program.build())
        .env("KOKKOS_TOOLS_LIBS", tool_library()))
    .args(script.split(' '))
    .everything(true)
    .succeeds()
    .assert_stderr("linked statically");
    let profile = sound(sandbox.profile());
    assert_eq!(profile.find("k").len(), 2);
    assert!(profile.total("r", "cpu_time") > 0.0);
    assert_eq!(profile.component("samples")["status"], "unavailable");
}

#[test]
fn a_program_at_a_fixed_address_may_take_the_addresses_of_the_c_librarys_functions() {
    let flags = ["-no-pie", "-fno-pic", "-pthread", "-ldl", "-lm"];
    let sandbox = Sandbox::new();
    (sandbox.command(
        Program::c("tests/programs/library/host.c")
            .flags(flags)
            .build(),
    ))
    .env("KOKKOS_TOOLS_LIBS", tool_library())
    .args("init survive 1 raise 1 thread { for k end } join finalize _exit 3".split(' '))
    .exits_with(3);
}

#[test]
fn the_process_ends_with_the_programs_last_thread_and_keeps_its_output() {
    for all in [false, true] {
        for ending in ["", "finalize"] {
            let sandbox = Sandbox::new();
            let script =
                format!("thread {{ sleep 30 init for k end print kept {ending} }} end-thread");
            assert_eq!(
                host(&sandbox, &script).everything(all).succeeds().stdout,
                "kept"
            );
            let profile = sound(sandbox.profile());
            assert_eq!(profile.node("k")["calls"], 1);
            assert_eq!(profile["metadata"]["command"][1], "thread");
        }
    }
}

#[test]
fn the_programs_own_signal_actions_hold() {
    let sandbox = Sandbox::new();
    let script = "ignore 2 survive 15 init chain 1 raise 2 raise 1 say ready thread { sleep 1000 } repeat 200000 { for k end } join finalize";
    let mut running = host(&sandbox, script).spawn();
    running.wait_for_output("ready");
    running.signal(libc::SIGTERM);
    let run = running.wait();
    assert_eq!(
        (run.status.code(), run.stdout.as_str()),
        (Some(0), "chained\nready\nhandled, from kill\n")
    );
    assert_eq!(sound(sandbox.profile())["ended_by"], "finalize");
}

#[test]
fn odd_ways_to_leave() {
    for script in [
        "init for k end finalize unload",
        "init for k end unload",
        "init thread { cancel for k end pop test-cancel abort } join finalize",
        "init thread { sleep 50 for k end } end-thread",
    ] {
        for profile in profiles_of(script) {
            assert_eq!(profile.node("k")["calls"], 1);
        }
    }
}

#[test]
fn a_closed_standard_error_does_not_end_the_program() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = std::process::Command::new(host_program())
        .args(["init", "pop", "finalize"])
        .env("KOKKOS_TOOLS_LIBS", tool_library())
        .current_dir(sandbox.path(""))
        .stderr(writer)
        .status();
    assert!(status.unwrap().success());
    assert_eq!(warnings(&sandbox.profile(), "unmatched_pop"), 1);
}

#[test]
fn a_child_that_is_killed_at_once_dies() {
    let run = host(&Sandbox::new(), "init repeat 20 { fork-and-kill } finalize").succeeds();
    assert_eq!(run.stdout, "child status=15\n".repeat(20));
}

#[test]
fn errno_survives_warnings_on_two_threads() {
    let thread = "thread { for a end set-state repeat 200000 { pop check-state } }";
    host(
        &Sandbox::new(),
        &format!("init {thread} {thread} join finalize"),
    )
    .succeeds();
}
