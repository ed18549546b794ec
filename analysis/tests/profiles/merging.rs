use kroof_core::profile::{ComponentStatus, Kind, Metric, Profile, Status, WALL_TIME, Work};

use crate::made_up::*;

#[test]
fn totals_are_summed_and_spread_across_the_ranks() {
    let rank = |seconds| {
        run(
            0.0,
            [
                region("solve", 0.0, [kernel("a", seconds)]),
                kernel("a", 1.0),
            ],
        )
    };
    let mut profiles = [1.0, 5.0, 3.0].map(rank);
    profiles[2].tree.children.push(kernel("only", 0.3));
    let merged = ranks(profiles);

    let nested = &merged.tree.children[0].children[0];
    assert_eq!((nested.calls, merged.metadata.rank), (300, None));
    let (time, spread) = (&nested.metrics[WALL_TIME], nested.ranks.as_ref().unwrap());
    assert_close(time.total.unwrap(), 9.0);
    assert_close(time.stddev.unwrap(), (8.0_f64 / 3.0).sqrt() / 100.0);
    assert!((time.p50.unwrap() / 0.03 - 1.0).abs() < 0.03);
    for (actual, expected) in [
        (spread.min, 1.0),
        (spread.mean, 3.0),
        (spread.max, 5.0),
        (spread.imbalance, 5.0 / 3.0),
    ] {
        assert_close(actual, expected);
    }
    let only = merged.tree.children[2].ranks.as_ref().unwrap();
    assert_eq!((only.count, only.min, only.slowest_rank), (1, 0.0, 2));
    assert_close(only.mean, 0.1);

    let ranks = merged.ranks.unwrap();
    assert_close(ranks.of_label(Kind::ParallelFor, "a").unwrap().max, 6.0);
    assert_eq!(
        (ranks.slowest_rank, ranks.slowest_in.as_deref()),
        (Some(1), Some("a"))
    );
}

#[test]
fn the_slowest_rank_is_the_one_that_the_others_wait_for() {
    let in_kernel = |delay: f64| {
        run(
            0.0,
            [
                kernel("work", 1.0 + delay),
                region("exchange", 2.1 - delay * 1.05, []),
            ],
        )
    };
    let in_region = |delay: f64| {
        run(
            0.0,
            [
                region("read", delay, []),
                region("exchange", 2.1 - delay * 1.05, [kernel("work", 1.0)]),
            ],
        )
    };
    for (merged, label) in [
        (ranks([0.0, 2.0].map(in_kernel)), "work"),
        (ranks([0.0, 2.0].map(in_region)), "read"),
    ] {
        assert_eq!(merged.tree.ranks.unwrap().slowest_rank, 0);
        let ranks = merged.ranks.unwrap();
        assert_eq!(
            (ranks.slowest_rank, ranks.slowest_in.as_deref()),
            (Some(1), Some(label))
        );
        assert_close(ranks.slowest_by, 1.0);
    }
}

#[test]
fn a_second_initialisation_adds_to_its_rank() {
    let merged = merge([0, 0, 1].map(|rank| as_rank(run(0.0, [kernel("a", 1.0)]), rank, 2)));
    let spread = merged.tree.children[0].ranks.as_ref().unwrap();
    assert_eq!(
        (
            spread.count,
            spread.slowest_rank,
            merged.ranks.unwrap().count
        ),
        (2, 0, 2)
    );
    assert_close(spread.max, 2.0);
}

#[test]
fn what_only_some_ranks_measured_is_marked() {
    let mut counted = run(0.0, [kernel("a", 1.0)]);
    let component = |status| ComponentStatus {
        name: "perf".into(),
        status,
        reason: None,
        remedy: None,
        notes: Vec::new(),
    };
    counted.components.push(component(Status::Active));
    counted.tree.children[0]
        .metrics
        .insert("cycles".into(), Metric::of_total(5.0));
    counted.tree.children[0].work = Some(
        Work {
            flops: Some(1.0),
            ..Work::default()
        }
        .into(),
    );
    let plain = Profile {
        components: vec![component(Status::Unavailable)],
        ..run(0.0, [kernel("a", 1.0)])
    };
    for merged in [
        ranks([counted.clone(), plain.clone()]),
        ranks([plain, counted]),
    ] {
        let node = &merged.tree.children[0];
        assert!(node.metrics["cycles"].estimate && !node.metrics[WALL_TIME].estimate);
        assert!(node.work.as_ref().unwrap().incomplete.is_some());
        assert_eq!(merged.components[0].status, Status::Unavailable);
    }
}

#[test]
fn a_crash_is_the_ending_of_the_ranks_that_were_ended_for_it() {
    let ended = |by: &str| Profile {
        complete: by == "finalize",
        ended_by: by.into(),
        running: vec![vec![by.into()]],
        ..run(1.0, [])
    };
    let merged = ranks(["finalize", "SIGTERM", "SIGSEGV", "checkpoint"].map(ended));
    assert_eq!(
        (
            merged.complete,
            merged.ended_by.as_str(),
            merged.running[0][0].as_str()
        ),
        (false, "SIGSEGV", "SIGSEGV")
    );
}

#[test]
fn percentiles_without_histograms_stay_only_where_the_ranks_agree() {
    let with = |seconds| {
        let mut node = kernel("a", seconds);
        node.metrics
            .values_mut()
            .for_each(|time| time.histogram = Default::default());
        run(0.0, [node])
    };
    let p99 = |profiles| ranks(profiles).tree.children[0].metrics["wall_time"].p99;
    assert_eq!(p99([with(1.0), with(1.0)]), Some(0.01));
    assert_eq!(p99([with(1.0), with(2.0)]), None);
    assert_eq!(p99([run(0.0, [kernel("a", 1.0)]), with(2.0)]), None);
}
