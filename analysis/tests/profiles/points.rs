//! What a roofline's points say of their own counts.

use kroof_analysis::roofline::{Point, Roofline};
use kroof_core::profile::{
    Address, Device, Level, Module, Node, Note, Precision, Profile, Roof, RoofKind, Samples,
    Source, State, Work,
};

use crate::made_up::*;

/// A kernel of 100 calls and one second.
fn counted(work: Work) -> Node {
    let work = Work {
        flops: work.flops.or(Some(1e9)),
        bytes: [(Level::Core, 1e6)].into(),
        ..work
    };
    Node {
        work: Some(work.into()),
        ..kernel("a", 1.0)
    }
}

fn point(profile: &Profile) -> Point {
    let points = Roofline::of(profile).points;
    points.into_iter().find(|it| it.label == "a").unwrap()
}

fn remarks(profile: &Profile) -> String {
    Vec::from_iter(point(profile).remarks()).join("\n")
}

#[test]
fn a_host_kernel_loses_only_the_launch_of_a_device_kernel() {
    use kroof_core::profile::Kind;
    // The launches take 0.5 ms of the host, and 5 s on the device.
    let with = |work| {
        run(
            0.0,
            [Node {
                work,
                ..around(Kind::ParallelFor, "a", 1.0, [gpu_kernel("b", 5.0)])
            }],
        )
    };
    let mut timed = with(None);
    kroof_analysis::roofline::add_counts(&mut timed, &with(counted(Work::default()).work));
    assert_close(point(&timed).seconds, 1.0);
    assert_close(point(&timed).measured_seconds, 1.0);
}

#[test]
fn a_regions_minor_uncounted_place_is_left_out_and_a_major_one_makes_it_incomplete() {
    let with_uncounted = |seconds| {
        let main = Node {
            work: counted(Work::default()).work,
            ..region("a", 1.0, [])
        };
        let work = Work {
            incomplete: Some("too dear".into()),
            ..Work::default()
        };
        let other = Node {
            work: Some(work.into()),
            ..region("a", seconds, [])
        };
        run(0.0, [main, region("setup", 0.0, [other])])
    };
    let minor = point(&with_uncounted(0.04));
    assert_eq!(
        (minor.incomplete, minor.calls, minor.flops),
        (false, 1, Some(1e9))
    );
    assert_close(minor.seconds, 1.0);
    assert_has(&remarks(&with_uncounted(0.04)), "leaves out calls");
    assert!(point(&with_uncounted(0.06)).incomplete);
}

#[test]
fn only_a_point_whose_every_call_was_counted_says_so() {
    let with = |counted_calls, notes: &[Note]| {
        counted(Work {
            counted_calls,
            notes: notes.into(),
            ..Work::default()
        })
    };
    let slowed = || region("setup", 0.0, [with(100, &[Note::TimedWhileCounted])]);
    assert_has(&remarks(&run(0.0, [slowed()])), "every call was counted");
    for others in [with(23, &[]), kernel("a", 1.0)] {
        let remarks = remarks(&run(0.0, [slowed(), others]));
        assert!(
            !remarks.contains("every call") && remarks.contains("upper bound"),
            "{remarks}"
        );
    }
    let point = point(&ranks([100, 99].map(|calls| run(0.0, [with(calls, &[])]))));
    assert_eq!((point.counted_calls, point.calls), (99, 100));
}

#[test]
fn a_point_above_the_peak_is_told_that_the_roof_is_of_fmas() {
    let with = |flops: f64, fma_share: f64| {
        let work = Work {
            flops: Some(flops),
            fma_flops: Some(fma_share * flops),
            flops_by_precision: [(Precision::Fp64, flops)].into(),
            ..Work::default()
        };
        let mut profile = run(0.0, [counted(work)]);
        profile.roofs = vec![Roof::new("fp64", Device::Cpu, RoofKind::Compute, 1e9, "")];
        remarks(&profile)
    };
    assert_has(
        &with(1.41e9, 2.0 / 3.0),
        "FMAs alone, and a processor that issues adds",
    );
    assert_has(&with(1.41e9, 1.0), "cannot account for");
    assert_has(&with(3e9, 0.1), "cannot account for");
    assert_eq!(with(0.9e9, 0.5), "");
}

#[test]
fn hardware_counts_that_hold_spinning_in_mpi_are_marked() {
    let with = |source, path: &str| {
        let module = Module {
            path: path.into(),
            ..Module::default()
        };
        let address = Address {
            module: module.id(),
            offset: 16,
        };
        let stacks = [(vec![address], State::Running, 1.0)].into_iter().collect();
        let samples = Samples {
            seconds: 1.0,
            stacks,
            ..Samples::default()
        };
        let mut kernel = counted(Work {
            source: Some(source),
            ..Work::default()
        });
        kernel.samples = Some(samples.into());
        let mut profile = run(0.0, [kernel]);
        profile.code.modules.insert(module.id(), module);
        (point(&profile).estimate, remarks(&profile).contains("MPI"))
    };
    assert_eq!(with(Source::Perf, "/lib/libmpi.so.40"), (true, true));
    assert_eq!(with(Source::Perf, "/bin/app"), (false, false));
    assert_eq!(
        with(Source::Instructions, "/lib/libmpi.so.40"),
        (false, false)
    );
}
