//! The limits on depth and memory, and what a steady loop costs.

use super::*;

#[test]
fn deep_regions_fold_and_kernels_keep_their_names() {
    let script =
        "init repeat 1000 { push r# } for deep end repeat 1000 { pop } for after end finalize";
    for profile in profiles_of(script) {
        let fold = profile.at(&["r0"]);
        let fold = (1..=256).fold(fold, |node, _| &children(node)[0]);
        assert_eq!(
            (&fold["label"], &fold["folded"]),
            (&"(deeper regions)".into(), &true.into())
        );
        assert_eq!(children(fold)[0]["label"], "deep");
        assert_eq!(profile.at(&["after"])["calls"], 1);
        assert_eq!(
            (
                warnings(&profile, "depth_limit"),
                warnings(&profile, "unmatched_pop")
            ),
            (744, 0)
        );
        assert_adds_up(&profile);
    }
}

#[test]
fn further_paths_share_an_overflow_node() {
    let sandbox = Sandbox::new();
    let script = "init faults early push outer repeat 100000 { for k# end push r# for inner end pop } pop faults late finalize";
    let run = host(&sandbox, script)
        .env("KROOF_PATH_MEMORY_MB", "8")
        .succeeds();
    run.assert_stderr("raise KROOF_PATH_MEMORY_MB");
    assert!(run.number("late", "peak_kb") - run.number("early", "peak_kb") < 8000.0);
    let profile = sound(sandbox.profile());
    let calls = |kind| {
        profile
            .nodes()
            .iter()
            .filter(|node| node["kind"] == kind)
            .map(|node| number(&node["calls"]))
            .sum::<f64>()
    };
    assert_eq!(
        (calls("parallel_for"), calls("region")),
        (200_000.0, 100_001.0)
    );
    assert!(
        profile
            .find("(overflow)")
            .iter()
            .all(|node| node["folded"] == true)
    );
    assert!(warnings(&profile, "path_limit") > 0);
    assert_adds_up(&profile);
}

#[test]
fn a_process_out_of_address_space_keeps_its_profile() {
    let (limit, kernels) = (
        format!("limit {} 1", libc::RLIMIT_AS),
        "repeat 20000 { for k# end }",
    );
    for script in [format!("{limit} {kernels}"), format!("{kernels} {limit}")] {
        let sandbox = Sandbox::new();
        let run = host(&sandbox, &format!("init {script} finalize")).succeeds();
        assert!(!run.stderr.contains("KROOF_PATH_MEMORY_MB"), "{run}");
        if script.starts_with(&limit) {
            run.assert_stderr("ulimit -v");
        }
        let profile = sound(sandbox.profile());
        let calls = children(&profile["tree"])
            .iter()
            .map(|node| number(&node["calls"]));
        assert_eq!(calls.sum::<f64>(), 20_000.0);
    }
}

#[test]
fn a_steady_loop_makes_no_system_call_and_takes_no_memory() {
    let sandbox = Sandbox::new();
    let body = "{ push r for a end reduce b fence f end end copy Host end-copy mark m free v pop }";
    let script = format!(
        "init repeat 9 {body} faults warm no-system-calls faults early repeat 50000 {body} faults late vanish"
    );
    let run = host(&sandbox, &script).succeeds();
    // A slow call may touch a page of its histogram for the first time.
    assert!(
        run.number("late", "faults") - run.number("early", "faults") <= 6.0,
        "{}",
        run.stdout
    );
}
