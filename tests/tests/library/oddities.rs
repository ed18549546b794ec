//! Events in any order give a right profile, and one counted warning for each kind of oddity.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

#[test]
fn extra_pops_and_leaked_regions() {
    for kokkos in BOTH {
        let sandbox = Sandbox::new();
        let run = scenario(&sandbox, kokkos, "unbalanced")
            .everything(true)
            .succeeds();
        let profile = sound(sandbox.profile());
        assert_eq!(
            (
                warnings(&profile, "unmatched_pop"),
                warnings(&profile, "unclosed_region")
            ),
            (2, 1)
        );
        assert_eq!(run.stderr.matches("popRegion was called").count(), 1);
        assert_eq!(profile.at(&["leaked", "fill"])["calls"], 1);
        assert_adds_up(&profile);
    }
}

#[test]
fn what_follows_a_kernel_that_threw_is_not_inside_it() {
    for (kokkos, all) in [
        (Kokkos::V3, false),
        (Kokkos::V3, true),
        (Kokkos::V5, false),
        (Kokkos::V5, true),
    ] {
        let sandbox = Sandbox::new();
        scenario(&sandbox, kokkos, "throw")
            .everything(all)
            .succeeds();
        let profile = sound(sandbox.profile());
        let thrower = profile.at(&["retry", "thrower"]);
        assert_eq!(
            (&thrower["calls"], &thrower["unfinished_calls"]),
            (&100.into(), &100.into())
        );
        assert!(
            thrower["metrics"]["wall_time"]["total"].is_null()
                && thrower["metrics"]["wall_time"]["reason"].is_string()
        );
        assert_eq!(profile.at(&["retry", "fill"])["calls"], 1);
        assert_eq!(warnings(&profile, "unfinished_call"), 100);
        assert_adds_up(&profile);
    }
}

#[test]
fn a_kernel_that_threw_once_keeps_its_other_calls() {
    for profile in
        profiles_of("init for k fence f end end for k throw for k end for next end finalize")
    {
        let kernel = profile.at(&["k"]);
        assert_eq!(
            (
                &kernel["calls"],
                &kernel["metrics"]["wall_time"]["measured_calls"]
            ),
            (&3.into(), &2.into())
        );
        assert_eq!(profile.at(&["k", "f"])["calls"], 1);
        assert_eq!(profile.at(&["next"])["calls"], 1);
        assert_adds_up(&profile);
    }
}

#[test]
fn ends_out_of_turn() {
    for profile in
        profiles_of("init for a for b end-outer sleep 20 end end-id 99 end-id 0 end-copy finalize")
    {
        assert!(profile.total("b", "wall_time") >= 0.02);
        assert_eq!(
            ["overlapping_calls", "unmatched_end", "unfinished_call"]
                .map(|code| warnings(&profile, code)),
            [1, 3, 0]
        );
    }
}

#[test]
fn a_warning_says_where_it_happened() {
    let [profile, _] = profiles_of(
        "init push a pop push b pop pop push c end-id 7 pop section 0 s stop 0 finalize",
    );
    for (code, place) in [
        ("unmatched_pop", "after the end of `b`"),
        ("unmatched_end", "in `c`"),
        ("unmatched_section", "`s`"),
    ] {
        let message = profile.warning(code).unwrap()["message"].as_str().unwrap();
        assert!(message.contains(place), "{message}");
    }
}

#[test]
fn calls_that_end_on_another_thread_keep_their_time() {
    let kernel = "for moved suspend sleep 10 thread { end-suspended } join";
    let copy = "copy Host sleep 10 thread { end-copy } join";
    let script = format!(
        "init repeat 2 {{ {kernel} {copy} }} sleep 400 for later end {kernel} sleep 400 finalize"
    );
    for profile in profiles_of(&script) {
        for (label, calls) in [("moved", 3.0), ("to <- from", 2.0)] {
            let node = profile.at(&[label]);
            assert_eq!(number(&node["calls"]), calls);
            assert!((calls * 0.01..0.4).contains(&seconds(node)), "{node}");
        }
        assert_eq!(profile.at(&["later"])["calls"], 1);
        assert_eq!(
            ["unmatched_end", "unfinished_call"].map(|it| warnings(&profile, it)),
            [0, 0]
        );
    }
}

#[test]
fn unlabelled_lambdas_of_one_function_are_different_kernels() {
    for (level, all) in [("-O0", false), ("-O2", false), ("-O2", true)] {
        let program = Program::kokkos(Kokkos::V5, "tests/programs/library/scenarios.cpp");
        let program = if level == "-O0" {
            program.flags([level])
        } else {
            program
        };
        let sandbox = Sandbox::new();
        sandbox
            .profiled(Kokkos::V5, program.build())
            .arg("unnamed")
            .everything(all)
            .succeeds();
        let profile = sound(sandbox.profile());
        let is_unnamed = |node: &&Value| node["label"].as_str().unwrap().contains("<lambda(");
        let lambdas = children(&profile["tree"]).iter().filter(is_unnamed);
        let calls: Vec<_> = lambdas.map(|node| number(&node["calls"])).collect();
        assert_eq!(calls, [10.0, 20.0, 5.0], "{}", profile.outline());
    }
}

#[test]
fn sections_overlap_each_other_and_regions() {
    let script = "init section 0 a section 1 b start 0 push r sleep 20 start 1 start 1 pop sleep 20 stop 0 stop 0 sleep 20 finalize";
    for profile in profiles_of(script) {
        assert!(seconds(profile.at(&["a"])) >= 0.04 && seconds(profile.at(&["b"])) >= 0.04);
        assert_eq!(
            (
                warnings(&profile, "unmatched_section"),
                warnings(&profile, "unclosed_section")
            ),
            (2, 1)
        );
        assert_adds_up(&profile);
    }
}

#[test]
fn launching_threads_are_merged() {
    for kokkos in BOTH {
        let sandbox = Sandbox::new();
        scenario(&sandbox, kokkos, "threads")
            .everything(true)
            .succeeds();
        assert_eq!(sound(sandbox.profile()).at(&["shared"])["calls"], 400);
    }
    let script = "init repeat 32 { thread { push r repeat 500 { for k end } pop } } join finalize";
    for profile in profiles_of(script) {
        assert_eq!(profile.at(&["r", "k"])["calls"], 16_000);
        assert_eq!(profile["metadata"]["launching_threads"], 33);
    }
}

#[test]
fn short_lived_threads_take_no_more_memory() {
    let sandbox = Sandbox::new();
    let threads = |count| format!("repeat {count} {{ thread {{ push leak for k end }} join }}");
    let run = host(
        &sandbox,
        &format!(
            "init {} faults early {} faults late finalize",
            threads(10),
            threads(2000)
        ),
    )
    .succeeds();
    // A recorder for each would take 20 kB.
    assert!(run.number("late", "peak_kb") - run.number("early", "peak_kb") < 2000.0);
    let profile = sound(sandbox.profile());
    assert_eq!(
        (
            &profile.at(&["leak", "k"])["calls"],
            warnings(&profile, "unclosed_region")
        ),
        (&2010.into(), 2010)
    );
}

#[test]
fn hooks_before_initialize_and_after_finalize() {
    for profile in profiles_of(
        "finalize for early end pop init for k end finalize for late end free view finalize",
    ) {
        assert_eq!(
            (
                profile.nodes().len(),
                warnings(&profile, "event_outside_run")
            ),
            (2, 2)
        );
    }
    for profile in
        profiles_of("init thread { repeat 99999999999 { for k end } } sleep 30 finalize sleep 10")
    {
        assert_eq!(profile["complete"], true);
    }
}

#[test]
fn each_initialisation_has_its_own_profile() {
    for all in [false, true] {
        let sandbox = Sandbox::new();
        host(
            &sandbox,
            "init for first end finalize init for second end finalize",
        )
        .everything(all)
        .succeeds();
        let mut profiles: Vec<_> = sandbox.profiles().into_iter().map(sound).collect();
        profiles.sort_by_key(|profile| profile["metadata"]["initialisation"].as_u64());
        let labels: Vec<_> = profiles
            .iter()
            .map(|profile| {
                (
                    profile.nodes().len(),
                    &profile["tree"]["children"][0]["label"],
                )
            })
            .collect();
        assert_eq!(labels, [(2, &"first".into()), (2, &"second".into())]);
        let statuses = |profile: &Profile| {
            profile["components"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["status"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(statuses(&profiles[0]), statuses(&profiles[1]));
    }
    for profile in profiles_of("init init for a end finalize for b end finalize") {
        assert_eq!(
            (
                profile.nodes().len(),
                warnings(&profile, "nested_initialize")
            ),
            (3, 1)
        );
    }
}

#[test]
fn any_bytes_in_a_label() {
    let long = "x".repeat(100_000);
    let labels: [(&[u8], &str); 6] = [
        (b"", ""),
        (b"\xff\xfe", "\\xff\\xfe"),
        (b"\xfe\xff", "\\xfe\\xff"),
        (b"a\"b\\c\n\x1b[2J", "a\"b\\c\n\x1b[2J"),
        ("λ 核".as_bytes(), "λ 核"),
        (long.as_bytes(), &long),
    ];
    let sandbox = Sandbox::new();
    let mut command = host(&sandbox, "init for NULL end").everything(true);
    for (bytes, _) in labels {
        command = command.arg("for").arg(OsStr::from_bytes(bytes)).arg("end");
    }
    let run = command.args(["push", "\x1b[31m", "finalize"]).succeeds();
    assert!(!run.stderr.contains('\x1b'));
    let profile = sound(sandbox.profile());
    for (_, text) in labels {
        assert_eq!(
            profile.node(text)["calls"],
            if text.is_empty() { 2 } else { 1 }
        );
    }
    let names: std::collections::HashSet<_> = children(&profile["tree"])
        .iter()
        .map(|node| node["name"].as_str())
        .collect();
    assert_eq!(names.len(), labels.len() + 1);
}

#[test]
fn such_lambdas_keep_their_rows_where_a_rank_skips_one() {
    let sandbox = Sandbox::new();
    for (rank, wish) in [("0", "SKIP_NONE"), ("1", "SKIP_FIRST")] {
        let command = scenario(&sandbox, Kokkos::V5, "unnamed").env(wish, "1");
        command
            .env("PMI_RANK", rank)
            .env("PMI_SIZE", "2")
            .succeeds();
    }
    sandbox
        .kroof(["merge", "kroof-output", "-o", "all.json"])
        .succeeds();
    let whole = kroof_tests::read_json(sandbox.path("all.json"));
    let is_unnamed = |node: &&Value| node["label"].as_str().unwrap().contains("<lambda(");
    let lambdas = children(&whole["tree"]).iter().filter(is_unnamed);
    assert_eq!(
        Vec::from_iter(lambdas.map(|it| number(&it["calls"]))),
        [10.0, 40.0, 10.0]
    );
}

#[test]
fn containers_with_equal_process_ids_are_different_runs() {
    let sandbox = Sandbox::new();
    let contained = || {
        let command =
            sandbox
                .command("unshare")
                .args(["--map-root-user", "--pid", "--fork", "--mount-proc"]);
        command
            .arg(host_program())
            .args(["init", "finalize"])
            .env("KOKKOS_TOOLS_LIBS", tool_library())
    };
    let running = [contained().spawn(), contained().spawn()];
    if !running
        .map(|it| it.wait().status.success())
        .iter()
        .all(|&it| it)
    {
        kroof_tests::skip!("this user may not make a namespace for process ids");
    }
    let [first, second] = &sandbox.profiles()[..] else {
        panic!("not two profiles")
    };
    assert_eq!(first["metadata"]["pid"], second["metadata"]["pid"]);
    assert_ne!(first["metadata"]["run"], second["metadata"]["run"]);
}
