use kroof_analysis::report::render;
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_analysis::times::{Breakdown, ranking};
use kroof_core::profile::{
    CPU_TIME, ComponentStatus, GPU_TIME, Kind, Metric, Node, Profile, Status, TOOL_TIME, Warning,
};
use unicode_width::UnicodeWidthStr;

use crate::made_up::*;

fn text(profile: &Profile) -> String {
    render(profile, Terminal::default(), Detail::Largest)
}

#[test]
fn shares_leave_out_sections_folded_nodes_and_the_tools_own_time() {
    let tool = |own| Metric {
        exclusive: Some(own),
        ..Metric::of_total(2.0)
    };
    let mut counted = kernel("counted", 5.0);
    counted.metrics.insert(TOOL_TIME.into(), tool(2.0));
    let mut profile = run(
        1.0,
        [
            counted,
            around(
                Kind::ParallelFor,
                "outer",
                0.0,
                [region("inside a kernel", 0.5, [fence(0.5)])],
            ),
            around(Kind::DeepCopy, "copy", 0.5, [kernel("its kernel", 0.5)]),
            Node {
                folded: true,
                ..region("cut", 2.0, [])
            },
            region("io", 2.0, []),
            leaf(Kind::Section, "overlapping", &[9.0]),
        ],
    );
    profile.tree.metrics.insert(TOOL_TIME.into(), tool(0.0));
    let parts = Breakdown::of(&profile.tree);
    for (actual, expected) in [
        (parts.whole(), 10.0),
        (parts.kernels, 4.0),
        (parts.copies, 1.0),
        (parts.unresolved, 2.0),
        (parts.outside, 3.0),
        (parts.tool, 2.0),
    ] {
        assert_close(actual, expected);
    }
    assert_close(
        ranking(&profile.tree)
            .iter()
            .map(|entry| entry.seconds)
            .sum(),
        10.0,
    );
    assert_has(
        &text(&profile),
        "in no kernel 3.00 s 30.0%\n io 2.00 s 20.0%\n (in no region) 1.00 s 10.0%\n",
    );
}

#[test]
fn a_label_is_ranked_once_and_with_its_cores() {
    let mut nested = kernel("a", 2.0);
    nested
        .metrics
        .insert(CPU_TIME.into(), Metric::of_total(7.0));
    let report = text(&run(
        0.0,
        [
            kernel("b", 3.0),
            region("r", 0.0, [nested]),
            kernel("a", 2.0),
        ],
    ));
    assert_has(&report, "a for 100 2.00 s 28.6% 2.00 s 3.50\n");
    assert_has(&report, "Max\na 4.00 s 57.1% 200 20.0 ms");
}

#[test]
fn gpu_kernels_are_ranked_by_their_time_on_the_device() {
    let on_device = |label, own| Node {
        calls: 100,
        metrics: [(
            GPU_TIME.into(),
            Metric {
                exclusive: Some(own),
                ..Metric::of_total(2.0)
            },
        )]
        .into(),
        ..Node::new(Kind::GpuKernel, label)
    };
    let axpy = Node {
        children: vec![on_device("listed", 0.0)],
        ..gpu_kernel("axpy", 3.0)
    };
    let profile = with_gpu(
        run(1.999_5, [axpy, on_device("gemm", 2.0), fence(6.0)]),
        6.0,
    );
    let names: Vec<_> = ranking(&profile.tree)
        .into_iter()
        .map(|entry| entry.node.name)
        .collect();
    assert_eq!(names, ["wait", "axpy", "gemm", "app"]);
    for part in [
        "axpy 3.00 s 37.5% GPU",
        "wait 6.00 s 75.0% host, waiting",
        "Idle for 25.0%",
        "axpy 3.00 s 30.0 ms 5.00 µs",
        "listed",
    ] {
        assert_has(&text(&profile), part);
    }
}

#[test]
fn what_was_not_measured_is_explained() {
    let mut node = kernel("a", 1.0);
    let scaled = Metric {
        coverage: Some(0.25),
        estimate: true,
        reason: Some("multiplexed".into()),
        ..Metric::of_total(4000.0)
    };
    let ratio = Metric {
        mean: Some(0.5),
        ..Metric::default()
    };
    node.metrics.extend([
        ("cycles".into(), scaled),
        (
            "misses".into(),
            Metric::missing("it never ran", "use fewer events"),
        ),
        ("ratio".into(), ratio),
    ]);
    let (reason, remedy) = (Some("no library".into()), Some("install it".into()));
    let profile = Profile {
        complete: false,
        ended_by: "SIGTERM".into(),
        running: vec![vec!["solve".into(), "a".into()]],
        components: vec![ComponentStatus {
            name: "papi".into(),
            status: Status::Unavailable,
            reason,
            remedy,
            notes: Vec::new(),
        }],
        warnings: vec![Warning {
            code: "unmatched_pop".into(),
            count: 3,
            message: "an extra pop".into(),
        }],
        ..run(0.0, [node])
    };
    let report = text(&merge([as_rank(profile, 1, 4)]));
    for part in [
        "ended by SIGTERM\nRunning: solve > a\n",
        "a ~4000 (25.0%) - 0.500\n",
        "cycles: multiplexed.",
        "misses: it never ran. Remedy: use fewer events",
        "papi is unavailable: no library\n Remedy: install it",
        "an extra pop (unmatched_pop, 3 times)",
        "Missing ranks 0, 2, 3: 1 of 4 left a profile",
    ] {
        assert_has(&report, part);
    }
}

#[test]
fn every_line_fits_a_narrow_terminal_and_labels_stay_text() {
    let rank = |seconds| {
        let mut profile = run(
            3.0,
            [region(
                HOSTILE,
                1.0,
                [kernel(&"核".repeat(70), seconds), gpu_kernel(HOSTILE, 1.0)],
            )],
        );
        (profile.metadata.host, profile.metadata.command) = (HOSTILE.into(), vec![HOSTILE.into()]);
        Profile {
            complete: false,
            ended_by: HOSTILE.into(),
            running: vec![vec![HOSTILE.into()]],
            ..with_gpu(profile, 1.0)
        }
    };
    let profile = ranks([1.0, 9.0].map(rank));
    for width in [30, 40, 60, 80] {
        let report = render(
            &profile,
            Terminal {
                width: Some(width),
                styled: false,
            },
            Detail::All,
        );
        assert!(
            report.lines().all(|line| line.width() <= width),
            "{width}:\n{report}"
        );
        assert!(!report.contains(['\x1b', '\u{202e}']), "{report}");
    }
}

#[test]
fn a_large_tree_is_cut_to_its_largest_rows_unless_all_are_asked_for() {
    let profile = run(
        0.0,
        (1..=500)
            .map(|size| kernel(&format!("k{size}."), size.into()))
            .collect::<Vec<_>>(),
    );
    let report = text(&profile);
    assert!(report.contains("k500.") && !report.contains("k400."));
    assert!(report.lines().count() <= 80, "{report}");
    assert_has(&report, "… and 481 more");
    assert_has(&render(&profile, Terminal::default(), Detail::All), "k1.");
}

#[test]
fn the_tools_time_on_several_threads_does_not_use_up_the_run() {
    // Four threads spend half of one second in kernels, and half in kroof's probes.
    let mut profile = run(0.0, [kernel("a", 2.0)]);
    let time = |total, own| Metric {
        exclusive: Some(own),
        ..Metric::of_total(total)
    };
    profile.tree.metrics = [
        ("wall_time".into(), time(1.0, 0.0)),
        (TOOL_TIME.into(), time(2.0, 2.0)),
    ]
    .into();
    let parts = Breakdown::of(&profile.tree);
    assert_close(parts.run, 0.5);
    assert_close(parts.whole(), 2.0);
}
