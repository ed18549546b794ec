//! `kroof run` on one process: statuses, arguments, refusals, signals and Kokkos's variables.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, kroof};

const SAVED: &str = "kroof: saved";

fn host() -> PathBuf {
    Program::c("tests/programs/run/host.c").build()
}

fn run_host(sandbox: &Sandbox, options: &[&str], steps: &str) -> Invocation {
    sandbox
        .kroof(["run"])
        .args(options)
        .arg("--")
        .arg(host())
        .args(steps.split(' '))
}

fn kernels(kokkos: Kokkos) -> PathBuf {
    Program::kokkos(kokkos, "examples/kernels.cpp").build()
}

fn script(sandbox: &Sandbox, body: &str) -> PathBuf {
    let path = sandbox.write("job.sh", format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
fn profiles_every_kokkos_without_a_warning_and_leaves_stdout_alone() {
    for kokkos in Kokkos::ALL {
        let sandbox = Sandbox::new();
        let arguments = ["triad", "1000", "7"];
        let alone = sandbox.command(kernels(kokkos)).args(arguments).succeeds();
        let run = sandbox
            .kroof(["run", "--"])
            .arg(kernels(kokkos))
            .args(arguments)
            .succeeds();
        assert_eq!(run.stdout, alone.stdout);
        run.assert_stderr("triad").assert_stderr("kroof-output/");
        assert!(!run.stderr.contains("deprecated"), "{run}");
        assert_eq!(run.stderr.matches(SAVED).count(), 1, "{run}");
        assert_eq!(sandbox.profile().node("triad")["calls"], 7);
    }
}

#[test]
fn serves_every_kokkos_behind_a_script_despite_stale_variables() {
    for kokkos in Kokkos::ALL {
        let sandbox = Sandbox::new();
        let job = script(
            &sandbox,
            &format!("exec {} triad 100 2", kernels(kokkos).display()),
        );
        sandbox
            .kroof(["run", "--"])
            .arg(job)
            .env("KOKKOS_TOOLS_LIBS", "/gone/libkroof_tool.so")
            .env("KOKKOS_PROFILE_LIBRARY", "")
            .succeeds();
        assert_eq!(sandbox.profile().node("triad")["calls"], 2);
    }
}

#[test]
fn a_script_that_sets_its_own_tool_does_not_abort_kokkos() {
    for variable in ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"] {
        let sandbox = Sandbox::new();
        let job = script(
            &sandbox,
            &format!("{variable}= {} triad 100 2", kernels(Kokkos::V5).display()),
        );
        sandbox
            .kroof(["run", "--"])
            .arg(job)
            .succeeds()
            .assert_stdout("checksum")
            .assert_stderr("never loaded");
    }
}

#[test]
fn listed_tools_stay_after_ours() {
    let sandbox = Sandbox::new();
    let library = sandbox.kroof(["lib-path"]).succeeds().stdout;
    let library = library.trim_end();
    let run = sandbox
        .kroof([
            "run",
            "--",
            "printenv",
            "KOKKOS_TOOLS_LIBS",
            "KOKKOS_PROFILE_LIBRARY",
        ])
        .env("KOKKOS_TOOLS_LIBS", format!("/a.so;{library};/b.so;"))
        .env("KOKKOS_PROFILE_LIBRARY", "/b.so;/c.so")
        .succeeds();
    assert_eq!(
        run.stdout,
        format!("{library};/a.so;/b.so;/c.so\n").repeat(2)
    );
}

#[test]
fn arguments_and_input_reach_the_program_untouched() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    let flags = ["-d", "cuda", "-o", "x", "-c", "--", "--help", "", "a b"];
    for separator in [&["--"][..], &[]] {
        let run = sandbox
            .kroof(["run"])
            .args(separator)
            .args(["printf", "[%s]"])
            .args(flags)
            .succeeds();
        assert_eq!(run.stdout, "[-d][cuda][-o][x][-c][--][--help][][a b]");
    }
    let input = fs::File::open(sandbox.write("input", "mesh\n")).unwrap();
    let not_unicode = std::ffi::OsStr::from_bytes(b"\xff");
    let run = sandbox
        .kroof([
            "run",
            "--",
            "sh",
            "-c",
            "cat; printf %s \"$0\" | od -An -tx1",
        ])
        .arg(not_unicode)
        .with(|command| command.stdin(input))
        .succeeds();
    assert_eq!(run.stdout, "mesh\n ff\n");
}

#[test]
fn the_program_inherits_the_same_descriptors_and_signal_state() {
    let sandbox = Sandbox::new();
    let probe = "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let under = |wrapper: &str| {
        let line = format!("trap '' HUP; exec {wrapper} sh -c \"$0\"");
        sandbox
            .command("sh")
            .args(["-c", &line, probe])
            .succeeds()
            .stdout
    };
    assert_eq!(under(&format!("{} run --", kroof().display())), under(""));
}

#[test]
fn a_failing_program_keeps_its_status_and_message_and_is_reported() {
    let sandbox = Sandbox::new();
    run_host(&sandbox, &[], "init kernel fail")
        .exits_with(7)
        .assert_stderr("the mesh is inside out")
        .assert_stderr(SAVED);
    assert_eq!(sandbox.profile()["ended_by"], "exit");

    let sandbox = Sandbox::new();
    run_host(&sandbox, &[], "init kernel crash")
        .exits_with(128 + libc::SIGSEGV)
        .assert_stderr("ended by SIGSEGV")
        .assert_stderr(SAVED);
}

#[test]
fn a_program_that_cannot_start_gets_a_shells_status() {
    let sandbox = Sandbox::new();
    sandbox
        .kroof(["run", "--", "./absent"])
        .exits_with(127)
        .assert_stderr("cannot run ./absent");
    sandbox.write("data", "");
    sandbox
        .kroof(["run", "--", "./data"])
        .exits_with(126)
        .assert_stderr("Permission denied")
        .assert_stderr("interpreter before it");
    sandbox
        .kroof(["run", "--", "./"])
        .exits_with(126)
        .assert_stderr("it is a folder");
    script(&sandbox, "true");
    sandbox
        .kroof(["run", "--", "job.sh"])
        .exits_with(127)
        .assert_stderr("./job.sh");
    assert!(!sandbox.path("kroof-output").exists());
}

#[test]
fn roofline_asks_for_the_separator_whatever_flags_surround_the_program() {
    for line in [
        "sh -n 2 ./app",
        "sh --size=4",
        "--exact sh",
        "-o sh -c memory sh -c x",
    ] {
        Sandbox::new()
            .kroof(["roofline"])
            .args(line.split(' '))
            .exits_with(2)
            .assert_stderr("`kroof roofline -- sh");
    }
    Sandbox::new()
        .kroof(["roofline", "--exatc", "--", "sh"])
        .exits_with(2)
        .assert_stderr("'--exact'");
}

#[test]
fn components_may_be_given_one_by_one() {
    for command in ["run", "roofline"] {
        Sandbox::new()
            .kroof([command, "-c", "memory", "-c", "trace", "--"])
            .args(["printenv", "KROOF_COMPONENTS"])
            .succeeds()
            .assert_stdout("memory,trace");
    }
}

#[test]
fn a_script_needs_no_interpreter_line() {
    let sandbox = Sandbox::new();
    let job = script(&sandbox, "");
    fs::write(&job, "exit 3").unwrap();
    sandbox.kroof(["run", "--"]).arg(job).exits_with(3);
}

#[test]
fn says_when_the_tool_was_never_loaded_and_reports_no_older_run() {
    let sandbox = Sandbox::new();
    sandbox
        .kroof(["run", "--", "true"])
        .succeeds()
        .assert_stderr("never loaded")
        .assert_stderr("LIBDL");
    assert!(!sandbox.path("kroof-output").exists());

    run_host(&sandbox, &["-o", "out"], "init kernel finalize")
        .env("KROOF_RUN_ID", "same")
        .succeeds();
    let run = sandbox
        .kroof(["run", "-o", "out", "--", "false"])
        .env("KROOF_RUN_ID", "same")
        .exits_with(1);
    run.assert_stderr("never loaded")
        .assert_stderr("failed before");
    assert!(!run.stderr.contains(SAVED), "{run}");
}

#[test]
fn bad_settings_are_refused_once_before_the_program_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let refused = |options: &[&str], (name, value), advice: &str| {
        let run = sandbox
            .kroof(["run"])
            .args(options)
            .args(["--", "touch", "started"])
            .env(name, value)
            .exits_with(2);
        assert_eq!(run.stderr.matches(advice).count(), 1, "{run}");
        assert!(!sandbox.path("started").exists() && !sandbox.path("kroof-output").exists());
    };
    refused(&["-c", "cpu_clok"], ("A", ""), "did you mean cpu_clock");
    refused(
        &[],
        ("KROOF_COMPONENTS", "Wall_Clock; memroy"),
        "did you mean memory",
    );
    refused(&[], ("KROOF_COMPONENT", "memory"), "KROOF_COMPONENTS");
    refused(&[], ("KROOF_FENCE", "atuo"), "did you mean auto");
    refused(
        &["-o", "file/below"],
        ("A", ""),
        "cannot write in file/below",
    );
    refused(&[], ("KROOF_CACHE_DIR", "file"), "KROOF_CACHE_DIR");
    refused(&[], ("KROOF_CACHE_DIR", "a;b"), "semicolon");
}

#[test]
fn options_replace_variables_and_survive_a_change_of_folder() {
    let sandbox = Sandbox::new();
    run_host(
        &sandbox,
        &["-c", "CPU_CLOCK", "-o", "my results"],
        "cd init kernel finalize",
    )
    .env("KROOF_COMPONENTS", "nonsense")
    .env("KROOF_OUTPUT", "elsewhere")
    .succeeds();
    let profile = sandbox.profile();
    assert!(profile.path.starts_with(sandbox.path("my results")));
    assert_eq!(profile.component("cpu_clock")["status"], "active");
}

#[test]
fn each_run_has_its_own_id_even_in_an_interactive_step() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let step = [
            ("SLURM_JOB_ID", "9"),
            ("SLURM_STEP_ID", "0"),
            ("SLURM_PROCID", "0"),
            ("SLURM_STEP_NUM_TASKS", "4"),
            ("SLURM_PTY_PORT", "1"),
        ];
        run_host(&sandbox, &[], "init kernel finalize")
            .with(|command| command.envs(step))
            .succeeds()
            .assert_stderr(SAVED);
    }
    let profiles = sandbox.profiles();
    assert_ne!(
        profiles[0]["metadata"]["run"],
        profiles[1]["metadata"]["run"]
    );
    assert_ne!(profiles[0].path.parent(), profiles[1].path.parent());
}

#[test]
fn nested_commands_report_once() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .kroof(["run", "--"])
        .arg(kroof())
        .args(["run", "--"])
        .arg(host())
        .args(["init", "kernel", "finalize"])
        .succeeds();
    assert_eq!(run.stderr.matches(SAVED).count(), 1, "{run}");
}

#[test]
fn passes_signals_on_and_still_reports() {
    for (signal, name, whole_job) in [
        (libc::SIGTERM, "SIGTERM", false),
        (libc::SIGTERM, "SIGTERM", true),
        (libc::SIGINT, "SIGINT", false),
        (libc::SIGINT, "SIGINT", true),
    ] {
        let sandbox = Sandbox::new();
        let mut running = run_host(&sandbox, &[], "init kernel hang").spawn();
        running.wait_for_output("ready");
        if whole_job {
            running.signal_group(signal)
        } else {
            running.signal(signal)
        }
        let run = running.wait();
        if whole_job && signal == libc::SIGINT {
            assert_eq!(
                run.status.signal(),
                Some(signal),
                "Ctrl-C must stop a shell's loop: {run}"
            );
        } else {
            assert_eq!(run.status.code(), Some(128 + signal), "{run}");
        }
        run.assert_stderr("work").assert_stderr(SAVED);
        assert_eq!(sandbox.profile()["ended_by"], name);
    }
}

#[test]
fn a_signal_arrives_once_whoever_it_was_sent_to() {
    for whole_job in [false, true] {
        let sandbox = Sandbox::new();
        let mut running = run_host(&sandbox, &[], "count").spawn();
        running.wait_for_output("ready");
        if whole_job {
            running.signal_group(libc::SIGUSR1)
        } else {
            running.signal(libc::SIGUSR1)
        }
        running.wait_for_output("got one");
        // The command passes signals on in order, so a second SIGUSR1 would come before this.
        running.signal(libc::SIGUSR2);
        assert_eq!(running.wait().number("signals", "count"), 1.0);
    }
}
