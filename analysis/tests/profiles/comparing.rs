use kroof_analysis::diff::{Change, Diff, Sample, Verdict, match_levels};
use kroof_analysis::roofline::Roofline;
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_core::profile::{Kind, Metric, NATIVE_TIME, Node, Profile, Work};

use crate::made_up::*;

fn diff(before: &[Profile], after: &[Profile]) -> Diff {
    Diff::of(
        before.iter().map(Sample::of).collect(),
        after.iter().map(Sample::of).collect(),
    )
}

fn changed(diff: &Diff) -> Vec<&Change> {
    diff.changes
        .iter()
        .filter(|change| change.verdict != Verdict::NoDifference)
        .collect()
}

fn failures(diff: &Diff, percent: f64) -> Vec<&str> {
    diff.regressions(percent / 100.0)
        .map(|change| change.name.as_str())
        .collect()
}

/// Four kernels whose runs drift by 1% and whose calls scatter by 3%; one call in 200 is interrupted.
fn noisy(random: &mut Random, slowdown: f64) -> Profile {
    let kernels = [("a", slowdown), ("b", 1.0), ("c", 1.0), ("d", 1.0)].map(|(label, factor)| {
        let level = 1e-3 * factor * (1.0 + 0.01 * random.normal());
        let call = |_| {
            level * (1.0 + 0.03 * random.normal()) + if random.below(200) == 0 { 0.01 } else { 0.0 }
        };
        leaf(
            Kind::ParallelFor,
            label,
            &(0..200).map(call).collect::<Vec<_>>(),
        )
    });
    run(0.01 * (1.0 + random.fraction()), kernels)
}

#[test]
fn a_planted_slowdown_is_found_in_noise_and_nothing_else_is() {
    let mut random = Random(7);
    for (runs, slowdown) in [(1, 1.2), (2, 1.2), (5, 1.1)] {
        let (mut found, mut false_alarms) = (0, 0);
        for _ in 0..40 {
            let [before, same, slower] = [1.0, 1.0, slowdown].map(|factor| {
                (0..runs)
                    .map(|_| noisy(&mut random, factor))
                    .collect::<Vec<_>>()
            });
            found += usize::from(failures(&diff(&before, &slower), 5.0).contains(&"a"));
            false_alarms += usize::from(!changed(&diff(&before, &same)).is_empty());
        }
        assert!(
            found >= 38 && false_alarms <= 1,
            "{runs} runs: {found} found, {false_alarms} false alarms"
        );
    }
}

#[test]
fn equal_runs_have_no_difference() {
    let profile = [noisy(&mut Random(1), 1.0)];
    let text = diff(&profile, &profile)
        .document(Detail::Largest, Some(0.0))
        .render(Terminal::default());
    assert_has(&text, "no difference");
    assert_has(&text, "Passed");
}

#[test]
fn changes_are_ranked_by_time_with_their_causes() {
    let counted = |flops, bytes, seconds| {
        let work = Work {
            flops: Some(flops),
            bytes: [("core".into(), bytes)].into(),
            ..Work::default()
        };
        Node {
            work: Some(work.into()),
            ..kernel("work", seconds)
        }
    };
    let often = |calls| leaf(Kind::ParallelFor, "often", &vec![0.01; calls]);
    let before = run(
        0.0,
        [
            often(100),
            counted(100.0, 800.0, 1.0),
            region("io", 1.0, []),
            kernel("quick", 5.0),
            kernel("old", 0.5),
        ],
    );
    let after = run(
        0.0,
        [
            often(200),
            counted(300.0, 1600.0, 3.0),
            region("io", 4.0, []),
            kernel("quick", 1.0),
            kernel("young", 0.25),
        ],
    );
    let diff = diff(&[before], &[after]);
    let rows: Vec<_> = changed(&diff)
        .into_iter()
        .filter(|change| change.kind != Kind::Root)
        .collect();
    let rows: Vec<_> = rows
        .iter()
        .map(|change| {
            format!(
                "{} {:?} {}",
                change.name,
                change.verdict,
                change.causes.join("; ")
            )
        })
        .collect();
    assert_eq!(
        rows,
        [
            "quick Faster faster calls (50.0 ms → 10.0 ms)",
            "io Slower time outside kernels",
            "work Slower slower calls (10.0 ms → 30.0 ms); more FLOPs a call (1 → 3); more bytes a call (8 B → 16 B)",
            "often Slower more calls (100 → 200)",
            "old Vanished ",
            "young New ",
        ]
    );
}

#[test]
fn the_gate_is_for_real_shares_beyond_the_limit() {
    let with = |label, large, small| {
        [run(
            0.0,
            [
                region("step", 0.0, [kernel(label, large), kernel("small", small)]),
                kernel("rest", 9.0),
            ],
        )]
    };
    let before = with("large", 1.0, 0.001);
    assert_eq!(
        failures(&diff(&before, &with("large", 1.3, 0.001)), 20.0),
        ["step", "large"]
    );
    assert!(failures(&diff(&before, &with("large", 1.3, 0.001)), 30.0).is_empty());
    assert!(failures(&diff(&before, &with("large", 0.5, 0.01)), 0.0).is_empty());
    assert!(failures(&diff(&before, &with("renamed", 1.0, 0.001)), 0.0).is_empty());
    assert_eq!(
        failures(&diff(&before, &with("renamed", 2.0, 0.001)), 20.0),
        ["step"]
    );
}

#[test]
fn gpu_kernels_are_compared_on_the_device_and_their_fences_do_not_fail() {
    let with = |seconds, host| [run(host, [gpu_kernel("a", seconds), fence(seconds - host)])];
    assert!(failures(&diff(&with(1.0, 0.0), &with(1.5, 0.0)), 10.0).contains(&"a"));
    assert!(failures(&diff(&with(1.0, 0.6), &with(1.0, 0.0)), 10.0).is_empty());
}

#[test]
fn other_conditions_are_warned_of() {
    let on = |host: &str, threads, ranks| {
        let mut profile = run(0.0, [kernel("a", 1.0)]);
        (profile.metadata.host, profile.metadata.threads) = (host.into(), Some(threads));
        [merge(
            (0..ranks).map(|rank| as_rank(profile.clone(), rank, ranks)),
        )]
    };
    let diff = diff(&on("one", 1, 2), &on("two", 8, 4));
    assert_eq!(
        diff.warnings,
        [
            "The machines differ: one before, two after.",
            "The thread counts differ: 1 before, 8 after.",
            "The rank counts differ: 2 before, 4 after.",
        ]
    );
    assert!(changed(&diff).is_empty(), "times are those of one rank");
}

#[test]
fn declared_metadata_that_differ_are_warned_of() {
    let with = |declared: &[(&str, &str)]| {
        let mut profile = run(0.0, [kernel("a", 1.0)]);
        profile.metadata.declared = declared
            .iter()
            .map(|it| (it.0.into(), it.1.into()))
            .collect();
        profile
    };
    let before =
        ["1", "2"].map(|seed| with(&[("mesh", "coarse"), ("seed", seed), ("same", "yes")]));
    let after = ["1", "2"].map(|seed| {
        with(&[
            ("mesh", "fine"),
            ("seed", seed),
            ("same", "yes"),
            ("KOKKOS_X", "on"),
        ])
    });
    assert_eq!(
        diff(&before, &after).warnings,
        [
            "The declared values of mesh differ: coarse before, fine after.",
            "The declared values of seed differ among the repeats: 1 or 2.",
            "The declared values of KOKKOS_X differ: (not declared) before, on after.",
        ]
    );
}

#[test]
fn a_change_counts_exactly_when_it_exceeds_its_noise_whichever_side_is_first() {
    let with = |seconds| [run(0.0, [leaf(Kind::ParallelFor, "a", &[seconds])])];
    for step in 1..60 {
        let (short, long) = (with(1.0), with(1.0 + f64::from(step) / 100.0));
        let [up, down] = [diff(&short, &long), diff(&long, &short)].map(|it| it.changes[0].clone());
        for change in [&up, &down] {
            let exceeds = change.slowdown().abs() > change.noise.unwrap();
            assert_eq!(
                exceeds,
                change.verdict != Verdict::NoDifference,
                "{change:?}"
            );
        }
        assert_close((1.0 + up.noise.unwrap()) * (1.0 - down.noise.unwrap()), 1.0);
    }
}

#[test]
fn a_run_that_was_killed_or_slowed_by_counting_cannot_pass() {
    let whole = || run(0.0, [kernel("a", 1.0)]);
    let killed = || Profile {
        complete: false,
        ended_by: "SIGSEGV".into(),
        ..run(0.0, [kernel("a", 0.1)])
    };
    assert_has(
        &diff(&[whole()], &[killed()]).obstacle.unwrap(),
        "after is incomplete (SIGSEGV)",
    );
    let among_repeats = diff(&[whole()], &[killed(), whole()]);
    assert!(
        among_repeats.obstacle.is_none()
            && changed(&among_repeats).is_empty()
            && among_repeats.runs == [1, 1]
    );
    let mut slowed = run(0.0, [kernel("a", 3.0)]);
    slowed.tree.children[0]
        .metrics
        .insert(NATIVE_TIME.into(), Metric::default());
    let diff = diff(&[whole()], &[slowed]);
    assert!(diff.obstacle.is_some() && changed(&diff).is_empty());
}

#[test]
fn labels_stay_text_in_markdown() {
    let diff = diff(
        &[run(0.0, [kernel(HOSTILE, 1.0)])],
        &[run(0.0, [kernel(HOSTILE, 2.0)])],
    );
    let markdown = diff.document(Detail::Largest, Some(0.1)).markdown();
    let cells: Vec<_> = markdown
        .lines()
        .filter(|line| line.starts_with('|'))
        .map(|line| line.replace("\\|", "").matches('|').count())
        .collect();
    assert_eq!(cells, [8; 4], "{markdown}");
    assert!(!markdown.contains(['<', '\x1b']), "{markdown}");
}

/// A run of a steady kernel, and one with these calls that has percentiles but no histogram.
fn without_histogram(calls: &[f64]) -> [Profile; 1] {
    let mut node = leaf(Kind::ParallelFor, "a", calls);
    node.metrics
        .values_mut()
        .for_each(|time| time.histogram = Default::default());
    [run(0.0, [node, kernel("steady", 0.1)])]
}

#[test]
fn a_long_first_call_hides_no_slowdown_without_a_histogram() {
    let with = |first, call| without_histogram(&[vec![first], vec![call; 199]].concat());
    assert_eq!(
        failures(&diff(&with(0.6, 0.01), &with(0.6, 0.013)), 10.0),
        ["a"]
    );
    assert!(changed(&diff(&with(0.6, 0.01), &with(1.2, 0.01))).is_empty());
}

#[test]
fn more_calls_count_however_uneven_they_are() {
    let cycles = |count| {
        [run(
            0.0,
            [leaf(
                Kind::ParallelFor,
                "a",
                &[0.064, 0.008, 0.001, 0.000_125].repeat(count),
            )],
        )]
    };
    let diff = diff(&cycles(20), &cycles(30));
    assert_eq!(failures(&diff, 40.0), ["a"]);
    assert_eq!(changed(&diff)[0].causes, ["more calls (80 → 120)"]);
}

#[test]
fn one_long_call_is_not_put_down_to_all() {
    let with = |first| {
        [run(
            0.0,
            [leaf(
                Kind::ParallelFor,
                "a",
                &[vec![first], vec![0.01; 99]].concat(),
            )],
        )]
    };
    let diff = diff(&with(0.01), &with(2.0));
    let change = diff
        .changes
        .iter()
        .find(|change| change.label == "a")
        .unwrap();
    assert_eq!(
        change.causes,
        ["its longest calls; a typical one is as before"]
    );
}

#[test]
fn a_run_without_times_cannot_pass() {
    let diff = diff(
        &[run(0.0, [kernel("a", 1.0)])],
        &[Profile::new(Node::new(Kind::Root, "app"))],
    );
    assert_eq!(
        diff.obstacle.as_deref(),
        Some("the run after has no measured time")
    );
    assert!(diff.changes.iter().all(|change| change.noise.is_none()));
}

#[test]
fn a_kernel_that_counting_slowed_in_one_place_is_not_called_slower() {
    let with = |setup| {
        [run(
            0.0,
            [
                region("setup", 0.0, [setup]),
                kernel("a", 0.1),
                kernel("b", 9.0),
            ],
        )]
    };
    let mut slowed = kernel("a", 3.0);
    slowed.metrics.insert(NATIVE_TIME.into(), Metric::default());
    let diff = diff(&with(kernel("a", 1.0)), &with(slowed));
    assert!(changed(&diff).is_empty(), "{diff:?}");
    assert_has(&diff.warnings[0], "Counting slowed");
}

#[test]
fn arrows_join_runs_with_and_without_memory_levels() {
    let with = |levels: &[&str]| {
        let work = Work {
            flops: Some(1e9),
            bytes: levels.iter().map(|&level| (level.into(), 8e9)).collect(),
            ..Work::default()
        };
        Roofline::of(&run(
            0.0,
            [Node {
                work: Some(work.into()),
                ..kernel("a", 1.0)
            }],
        ))
    };
    let (plain, simulated) = (with(&["core"]), with(&["core", "L1", "DRAM"]));
    for (mut before, after) in [(plain.clone(), &simulated), (simulated.clone(), &plain)] {
        match_levels(&mut before, after);
        assert_eq!(
            before.points[0].traffic().next(),
            after.points[0].traffic().next()
        );
    }
}
