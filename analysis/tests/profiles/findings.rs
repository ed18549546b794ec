use kroof_analysis::findings::{Finding, find};
use kroof_analysis::view::View;
use kroof_core::profile::{Device, Kind, Node, Profile, Roof, RoofKind, Work};

use crate::made_up::*;

fn findings_of(profile: &Profile) -> Vec<Finding> {
    find(&View::of(profile))
}

/// The profile has just this finding, with this possible gain to within a histogram's bin.
#[track_caller]
fn assert_finds(profile: &Profile, code: &str, label: &str, seconds: f64) {
    let findings = findings_of(profile);
    let found: Vec<_> = findings
        .iter()
        .map(|finding| (finding.code, finding.label.as_deref()))
        .collect();
    assert_eq!(found, [(code, Some(label))], "{findings:#?}");
    assert!(
        (findings[0].seconds / seconds - 1.0).abs() < 0.03,
        "{findings:#?}"
    );
}

/// One second of a kernel under roofs of 100 GFLOP/s and 20 GB/s.
fn counted(flops: f64, width: &str, bytes: f64) -> Profile {
    let work = Work {
        device: Some(Device::Cpu),
        seconds: Some(1.0),
        flops: Some(flops),
        flops_by_precision: [("fp64".into(), flops)].into(),
        flops_by_width: [(width.into(), flops)].into(),
        bytes: [("core".into(), bytes), ("DRAM".into(), bytes)].into(),
        ..Work::default()
    };
    let roofs = [
        ("fp64", RoofKind::Compute, 1e11),
        ("DRAM", RoofKind::Bandwidth, 2e10),
    ];
    let roofs = roofs
        .map(|(name, kind, value)| Roof::new(name, Device::Cpu, kind, value, ""))
        .into();
    Profile {
        roofs,
        ..run(
            0.0,
            [Node {
                work: Some(work.into()),
                ..kernel("hot", 1.0)
            }],
        )
    }
}

#[test]
fn healthy_runs_have_none() {
    let two_sizes: Vec<f64> = (0..100)
        .map(|call| if call % 4 == 0 { 0.1 } else { 0.001 })
        .collect();
    let mut interrupted = vec![1e-4; 200];
    interrupted[7] = 0.012;
    for profile in [
        run(
            0.1,
            [region(
                "solve",
                0.05,
                [
                    kernel("a", 1.0),
                    leaf(Kind::DeepCopy, "c", &[0.1]),
                    fence(0.01),
                ],
            )],
        ),
        run(0.001, []),
        run(0.0, [leaf(Kind::ParallelFor, "multigrid", &two_sizes)]),
        run(0.0, [leaf(Kind::ParallelFor, "interrupted", &interrupted)]),
        run(
            0.0,
            [
                Node {
                    folded: true,
                    ..region("cut", 1.0, [])
                },
                leaf(Kind::Section, "s", &[1.0]),
            ],
        ),
        ranks([1.0, 1.1].map(|seconds| run(0.0, [kernel("a", seconds)]))),
        counted(8e10, "256", 1e9),
        counted(2e9, "scalar", 1.6e10),
    ] {
        assert_eq!(findings_of(&profile), []);
    }
}

#[test]
fn a_host_that_waits_for_a_busy_gpu_is_healthy() {
    let busy = |host: Node| with_gpu(run(0.01, [gpu_kernel("a", 1.0), host]), 1.0);
    for host in [
        fence(1.0),
        leaf(Kind::DeepCopy, "result", &[1.0]),
        region("overlapped", 1.0, []),
    ] {
        assert_eq!(findings_of(&busy(host)), []);
    }
    assert_finds(
        &with_gpu(run(0.0, [gpu_kernel("a", 1.0), fence(2.0)]), 1.0),
        "fences",
        "wait",
        1.0,
    );
    assert_finds(
        &with_gpu(
            run(
                0.0,
                [gpu_kernel("a", 1.0), fence(1.0), region("io", 1.0, [])],
            ),
            1.0,
        ),
        "outside_kernels",
        "io",
        1.0,
    );
}

#[test]
fn each_finding_names_its_label_and_its_possible_gain() {
    let with = |node| run(0.0, [kernel("other", 0.05), node]);
    let tiny = leaf(Kind::ParallelFor, "tiny", &[1e-6; 50_000]);
    assert_finds(
        &with(region("loop", 0.1, [tiny])),
        "launch_bound",
        "tiny",
        0.15,
    );
    assert_finds(
        &with(around(
            Kind::DeepCopy,
            "copy",
            0.1,
            [kernel("its kernel", 0.2)],
        )),
        "copies",
        "copy",
        0.3,
    );
    assert_finds(
        &with(region(
            "loop",
            0.1,
            [leaf(Kind::Fence, "f", &[1e-6; 50_000])],
        )),
        "fences",
        "f",
        0.15,
    );
    assert_finds(
        &with(leaf(
            Kind::ParallelFor,
            "spiky",
            &[&[0.001; 99][..], &[0.5]].concat(),
        )),
        "outliers",
        "spiky",
        0.499,
    );
    assert_finds(&with(region("io", 0.5, [])), "outside_kernels", "io", 0.5);
    assert_finds(&counted(1e9, "256", 2e9), "below_roof", "hot", 0.9);
    assert_finds(&counted(4e9, "scalar", 1e8), "scalar_loop", "hot", 1.0);
}

#[test]
fn waiting_for_a_slow_rank_is_not_found_twice() {
    let rank = |delay: f64| {
        run(
            0.0,
            [
                kernel("work", 1.0 + delay),
                region("exchange", 4.0 - delay, []),
            ],
        )
    };
    let merged = ranks([0.0, 0.0, 4.0, 0.0].map(rank));
    assert_finds(&merged, "rank_imbalance", "work", 3.0);
    assert_has(&findings_of(&merged)[0].title, "rank 2");
}

#[test]
fn without_a_histogram_the_number_of_outliers_is_a_lower_bound() {
    let mut spiky = leaf(
        Kind::ParallelFor,
        "spiky",
        &[&[0.001; 98][..], &[0.5; 2]].concat(),
    );
    spiky
        .metrics
        .values_mut()
        .for_each(|time| time.histogram = Default::default());
    assert_has(
        &findings_of(&run(0.0, [spiky]))[0].evidence,
        "At least 1 of its 100 calls",
    );
}

#[test]
fn outliers_of_a_sampled_kernel_are_given_among_its_timed_calls() {
    let times = [&[0.001; 98][..], &[0.5; 2]].concat();
    for (calls, words) in [
        (100, "2 of its 100 calls"),
        (300, "2 of its 100 timed calls"),
    ] {
        let mut spiky = leaf(Kind::ParallelFor, "spiky", &times);
        spiky.calls = calls;
        assert_has(&findings_of(&run(0.0, [spiky]))[0].evidence, words);
    }
}

#[test]
fn a_copy_is_not_blamed_for_the_kernels_that_it_waits_for() {
    let copy = around(Kind::DeepCopy, "result", 1.0, [fence(1.0)]);
    let mut profile = with_gpu(
        run(0.0, [gpu_kernel("a", 1.0), kernel("on host", 1.0), copy]),
        1.0,
    );
    profile.gpu.as_mut().unwrap().kernel_seconds = 1.0;
    assert_finds(&profile, "copies", "result", 1.0);
}
