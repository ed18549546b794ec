//! Any ending leaves a valid profile that says how the run ended, and what was running.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use super::*;

#[track_caller]
fn assert_cut_short(sandbox: &Sandbox, ended_by: &str) -> Profile {
    let profile = sound(sandbox.profile());
    assert_eq!(
        (&profile["complete"], &profile["ended_by"]),
        (&false.into(), &ended_by.into())
    );
    assert_eq!(profile["running"], json!([["solve", "last"]]));
    assert_eq!(profile.at(&["solve", "fill"])["calls"], 1);
    assert_adds_up(&profile);
    profile
}

fn configurations() -> impl Iterator<Item = (Sandbox, Kokkos, bool)> {
    [
        (Kokkos::V3, false),
        (Kokkos::V3, true),
        (Kokkos::V5, false),
        (Kokkos::V5, true),
    ]
    .into_iter()
    .map(|(kokkos, all)| (Sandbox::new(), kokkos, all))
}

#[test]
fn exit_without_finalize() {
    for (sandbox, kokkos, all) in configurations() {
        let alone = sandbox.command(scenarios(kokkos)).arg("exit").run();
        assert_eq!(
            scenario(&sandbox, kokkos, "exit")
                .everything(all)
                .run()
                .status,
            alone.status
        );
        assert_cut_short(&sandbox, "exit");
    }
}

#[test]
fn finalize_from_an_exit_handler_completes_the_profile() {
    for profile in profiles_of("finalize-at-exit init for k end") {
        assert_eq!(
            (&profile["complete"], &profile["ended_by"]),
            (&true.into(), &"finalize".into())
        );
    }
}

#[test]
fn a_signal_saves_and_still_ends_the_program() {
    for (signal, name) in [(libc::SIGTERM, "SIGTERM"), (libc::SIGINT, "SIGINT")] {
        for (sandbox, kokkos, all) in configurations() {
            let mut running = scenario(&sandbox, kokkos, "wait")
                .threads(2)
                .everything(all)
                .spawn();
            running.wait_for_output("ready");
            running.signal(signal);
            assert_eq!(running.wait().status.signal(), Some(signal));
            assert_cut_short(&sandbox, name);
        }
    }
}

#[test]
fn a_crash_names_the_regions_and_the_kernel() {
    for (sandbox, kokkos, all) in configurations() {
        let run = scenario(&sandbox, kokkos, "crash")
            .everything(all)
            .env("KROOF_BACKTRACE", all.to_string())
            .run();
        assert_eq!(run.status.signal(), Some(libc::SIGSEGV));
        run.assert_stderr("SIGSEGV in solve > last");
        assert_eq!(run.stderr.contains("backtrace"), all, "{}", run.stderr);
        assert_cut_short(&sandbox, "SIGSEGV");
    }
}

#[test]
fn other_crashes() {
    for (crash, signal, name) in [
        ("abort", libc::SIGABRT, "SIGABRT"),
        ("raise 14", libc::SIGALRM, "SIGALRM"),
        ("overflow", libc::SIGSEGV, "SIGSEGV"),
        ("for WILD", libc::SIGSEGV, "SIGSEGV"),
    ] {
        for all in [false, true] {
            let sandbox = Sandbox::new();
            let run = host(
                &sandbox,
                &format!("init push solve for fill end for last {crash}"),
            )
            .everything(all)
            .run();
            assert_eq!(run.status.signal(), Some(signal), "{crash}: {}", run.stderr);
            assert_cut_short(&sandbox, name);
        }
    }
}

#[test]
fn a_checkpoint_outlives_sigkill() {
    let sandbox = Sandbox::new();
    let mut running = scenario(&sandbox, Kokkos::V5, "wait")
        .everything(true)
        .env("KROOF_CHECKPOINT", "0.05")
        .spawn();
    let nap = |profile: &Profile| {
        profile
            .find("last")
            .first()
            .map_or(0.0, |node| seconds(node))
    };
    running.wait_until("a later checkpoint", || {
        sandbox.profiles().iter().any(|profile| nap(profile) > 0.2)
    });
    running.signal(libc::SIGKILL);
    running.wait();
    assert_cut_short(&sandbox, "checkpoint");
}

#[test]
fn ranks_stagger_their_checkpoints() {
    // Rank 0 first saves after the whole period, and rank 21 after 2% of it.
    let sandbox = Sandbox::new();
    let start = |rank: &str| {
        host(&sandbox, "init say ready sleep 600000")
            .env("PMI_RANK", rank)
            .env("KROOF_CHECKPOINT", "30")
            .spawn()
    };
    let (mut first, mut later) = (start("0"), start("21"));
    first.wait_for_output("ready");
    later.wait_until("a checkpoint", || !sandbox.profiles().is_empty());
    assert_eq!(sandbox.profile()["metadata"]["rank"], 21);
}

#[test]
fn an_unwritable_folder_is_reported_at_the_start() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("a-file", "");
    host(&sandbox, "init vanish")
        .env("KROOF_OUTPUT", file.join("below"))
        .succeeds()
        .assert_stderr("cannot write to");
    let run = host(&sandbox, "init for k end finalize")
        .env("KROOF_OUTPUT", file.join("below"))
        .succeeds();
    run.assert_stderr(sandbox.profile().path.to_str().unwrap());
}

#[test]
fn a_full_disk_falls_back_to_another_place() {
    let sandbox = Sandbox::new();
    let in_own_mounts = |script: &str| {
        sandbox
            .command("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", script])
    };
    let mount = "mkdir -p small && mount -t tmpfs -o size=16k none small";
    if !in_own_mounts(mount).run().status.success() {
        kroof_tests::skip!("this user may not mount a small file system");
    }
    let script = format!(
        "{mount} && KROOF_OUTPUT=small \"$0\" init repeat 500 {{ for k# end }} finalize && ls -A small"
    );
    let run = in_own_mounts(&script)
        .arg(host_program())
        .env("KOKKOS_TOOLS_LIBS", tool_library())
        .succeeds();
    let profile = sandbox.profile();
    run.assert_stderr("No space left")
        .assert_stderr(profile.path.to_str().unwrap());
    assert_eq!((profile.nodes().len(), run.stdout.as_str()), (501, ""));
}

#[test]
fn with_nowhere_to_write_the_gist_is_printed() {
    let sandbox = Sandbox::new();
    let script = format!(
        "init repeat 500 {{ for k# end }} for slowest sleep 200 end limit {} 20000 finalize",
        libc::RLIMIT_FSIZE
    );
    host(&sandbox, &script)
        .succeeds()
        .assert_stderr("nor anywhere else")
        .assert_stderr("slowest");
}

#[test]
fn the_folder_stays_put_when_the_program_moves() {
    let sandbox = Sandbox::new();
    host(&sandbox, "init chdir .. finalize")
        .env("KROOF_OUTPUT", "results")
        .succeeds();
    assert!(sandbox.profile().path.starts_with(sandbox.path("results")));
}

const IN_LAST: &str = "push solve for fill end for last";

#[test]
fn a_handler_that_is_set_later_finds_the_default_action() {
    for (signal, name) in [(libc::SIGTERM, "SIGTERM"), (libc::SIGSEGV, "SIGSEGV")] {
        let sandbox = Sandbox::new();
        let script = format!("init pass-on {signal} {IN_LAST} raise {signal} finalize");
        assert_eq!(host(&sandbox, &script).run().status.signal(), Some(signal));
        assert_cut_short(&sandbox, name);
    }
}

#[test]
fn so_does_that_of_a_library_that_is_loaded_later() {
    let late = Program::c("tests/programs/library/late.c").build_library("liblate.so");
    let sandbox = Sandbox::new();
    host(
        &sandbox,
        &format!("init load {} {IN_LAST} raise 15 finalize", late.display()),
    )
    .exits_with(77);
    assert_cut_short(&sandbox, "SIGTERM");
}

#[test]
fn exit_without_handlers() {
    for (ending, status, name) in [
        ("_exit 3", 3, "exit"),
        ("quick_exit 3", 3, "exit"),
        ("_exit-on 15 raise 15", 55, "SIGTERM"),
    ] {
        for all in [false, true] {
            let sandbox = Sandbox::new();
            host(&sandbox, &format!("init {IN_LAST} {ending}"))
                .everything(all)
                .exits_with(status);
            assert_cut_short(&sandbox, name);
        }
    }
}

#[test]
fn with_no_descriptor_left() {
    for all in [false, true] {
        let sandbox = Sandbox::new();
        let script = format!(
            "init {IN_LAST} limit {} 64 leak-descriptors abort",
            libc::RLIMIT_NOFILE
        );
        host(&sandbox, &script).everything(all).run();
        let profile = assert_cut_short(&sandbox, "SIGABRT");
        assert!(profile["hardware"]["cpu"]["model"].as_str() > Some(""));
    }
}

#[test]
fn a_stack_overflow_on_a_thread_that_launches_nothing() {
    for all in [false, true] {
        let (sandbox, openmp) = (Sandbox::new(), Sandbox::new());
        let script = format!("init {IN_LAST} thread {{ overflow }} join");
        let run = host(&sandbox, &script).everything(all).run();
        assert_eq!(run.status.signal(), Some(libc::SIGSEGV));
        assert_cut_short(&sandbox, "SIGSEGV");
        let run = scenario(&openmp, Kokkos::V5, "overflow")
            .threads(2)
            .everything(all)
            .run();
        run.assert_stderr("SIGSEGV in last");
        assert_eq!(openmp.profile().node("fill")["calls"], 1);
    }
}

#[test]
fn another_rank_speaks_if_the_first_starts_kokkos_late_or_never() {
    let sandbox = Sandbox::new();
    let warnings_of = |rank: &str| {
        let command = host(&sandbox, "init pop finalize")
            .env("PMI_SIZE", "4")
            .env("PMI_RANK", rank);
        command.succeeds().stderr.matches("popRegion").count()
    };
    assert_eq!(["2", "1", "0", "3"].map(warnings_of), [1, 0, 1, 0]);
    let profile = &sandbox.profiles()[0].path;
    let beside = std::fs::read_dir(profile.parent().unwrap()).unwrap();
    assert_eq!(beside.count(), 4, "only the profiles are left");
}

#[test]
fn a_stack_overflow_on_another_launching_thread() {
    let sandbox = Sandbox::new();
    let run = host(
        &sandbox,
        "init thread { mark m } join thread { push solve for fill end for last overflow } join",
    )
    .run();
    assert_eq!(run.status.signal(), Some(libc::SIGSEGV));
    assert_cut_short(&sandbox, "SIGSEGV");
}

#[test]
fn each_signal_that_the_program_survives_saves_again() {
    let sandbox = Sandbox::new();
    host(&sandbox, "survive 11 survive 15 init raise 11 repeat 4 { raise 15 } push solve for fill end for last raise 15 vanish").succeeds();
    assert_cut_short(&sandbox, "SIGTERM");
}

#[test]
fn open_calls_of_other_threads_keep_their_processor_time_at_exit() {
    let [_, profile] = profiles_of(
        "init thread { push r pop push r say in repeat 99999999999 { mark m } } sleep 500 exit 0",
    );
    assert!(
        profile.total("r", "cpu_time") > 0.005,
        "{}",
        profile.node("r")
    );
}
