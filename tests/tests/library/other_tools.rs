//! The tools that are listed after kroof get every hook.

use kroof_tests::Outcome;

use super::*;

fn with_other_tool(kokkos: Kokkos, wish: &str) -> (Outcome, Profile) {
    let other = Program::c("tests/programs/library/other_tool.c").build_library("libother.so");
    let ours = tool_library().display();
    let list = format!("{ours};/no/such/tool.so;{};{ours}", other.display());
    let sandbox = Sandbox::new();
    let run = scenario(&sandbox, kokkos, "events")
        .env(kokkos.tool_variable(), list)
        .env(wish, "1")
        .succeeds();
    (run, sound(sandbox.profile()))
}

#[test]
fn each_tool_sees_the_events_under_its_own_ids() {
    for kokkos in BOTH {
        let (run, profile) = with_other_tool(kokkos, "WANT_NOTHING");
        let keys = [
            "position",
            "ended",
            "wrong_ids",
            "tool_fences",
            "regions",
            "sections",
            "copied",
            "allocated",
        ];
        assert_eq!(
            keys.map(|key| run.number("other", key)),
            [2.0, 5.0, 0.0, 0.0, 6.0, 5.0, 8000.0, 1.0]
        );
        assert_eq!(profile.node("fill")["calls"], 5);
        assert_eq!(warnings(&profile, "tool_not_loaded"), 1);
    }
}

#[test]
fn their_fences_happen_and_are_not_the_users() {
    for wish in ["WANT_GLOBAL_FENCING", "WANT_OWN_FENCES"] {
        let (run, profile) = with_other_tool(Kokkos::V5, wish);
        assert!(run.number("other", "tool_fences") >= 5.0);
        assert!(!profile.outline().contains("Tool"), "{}", profile.outline());
        assert_eq!(warnings(&profile, "unmatched_end"), 0);
    }
}

fn sampler_and_other() -> [String; 2] {
    ["sampler", "other_tool"].map(|name| {
        let program = Program::c(format!("tests/programs/library/{name}.c"));
        program
            .build_library(&format!("lib{name}.so"))
            .display()
            .to_string()
    })
}

#[test]
fn a_tool_that_loads_its_successor_is_the_only_one_to_feed_it() {
    let ([sampler, other], sandbox) = (sampler_and_other(), Sandbox::new());
    let list = format!("{};{sampler};{other}", tool_library().display());
    let run = host(&sandbox, "init repeat 100 { for fill end } finalize")
        .env("KOKKOS_TOOLS_LIBS", list)
        .succeeds();
    assert_eq!(
        (run.stdout.lines().count(), run.number("other", "ended")),
        (1, 10.0)
    );
    assert_eq!(sandbox.profile().node("fill")["calls"], 100);
}

#[test]
fn behind_a_sampler_the_report_says_so_and_blames_no_serial_code() {
    let ([sampler, _], sandbox) = (sampler_and_other(), Sandbox::new());
    let script = "init repeat 30 { for fill sleep 2 end } finalize".split(' ');
    let run = (sandbox
        .kroof(["run", "--"])
        .arg(host_program())
        .args(script))
    .env(
        "KOKKOS_TOOLS_LIBS",
        format!("{sampler};{}", tool_library().display()),
    )
    .succeeds();
    run.assert_stderr("libsampler.so stands in front of kroof");
    assert!(!run.stderr.contains("serial code"), "{}", run.stderr);
    assert_eq!(sandbox.profile().node("fill")["calls"], 3);
}

#[test]
fn each_tool_gets_its_own_arguments() {
    let [_, other] = sampler_and_other();
    for (arguments, theirs) in [
        ("-c memory cpu_clock 0.5", " 0.5"),
        (
            "0.5 --flat --depth 3 --components=cpu_clock",
            " 0.5 --depth 3",
        ),
        ("--components cpu_clock --flat on", ""),
    ] {
        let sandbox = Sandbox::new();
        let run = scenario(&sandbox, Kokkos::V5, "events")
            .arg(format!("--kokkos-tools-args={arguments}"))
            .env(
                "KOKKOS_TOOLS_LIBS",
                format!("{};{other}", tool_library().display()),
            )
            .succeeds();
        assert!(
            run.stdout.contains(&format!("arguments:{theirs}.")),
            "{}",
            run.stdout
        );
        assert!(sandbox.profile().total("fill", "cpu_time") > 0.0);
    }
}

#[test]
fn the_end_of_a_kernel_on_another_thread_reaches_the_other_tools() {
    let [_, other] = sampler_and_other();
    let run = host(
        &Sandbox::new(),
        "init for fill suspend thread { end-suspended } join finalize",
    )
    .env(
        "KOKKOS_TOOLS_LIBS",
        format!("{};{other}", tool_library().display()),
    )
    .succeeds();
    assert_eq!(
        ["ended", "wrong_ids"].map(|key| run.number("other", key)),
        [1.0, 0.0]
    );
}
