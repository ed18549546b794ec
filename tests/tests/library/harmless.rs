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
fn a_forked_child_leaves_the_profile_to_its_parent() {
    for all in [false, true] {
        let sandbox = Sandbox::new();
        let script = "init push r fork { for child end thread { for child end } join finalize } for k fork { end exit 3 } end fork { raise 15 } pop finalize";
        let run = host(&sandbox, script)
            .everything(all)
            .env("KROOF_CHECKPOINT", "0.01")
            .succeeds();
        assert_eq!(
            run.stdout,
            "child status=0\nchild status=768\nchild status=15\n"
        );
        let profile = sound(sandbox.profile());
        assert_eq!(
            (profile.nodes().len(), &profile["complete"]),
            (3, &true.into())
        );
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
