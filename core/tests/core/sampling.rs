use kroof_core::profile::{Amount, Metric, Work};
use kroof_core::sampling::{Budget, Samples, Schedule, judge};

use crate::assert_near;
use crate::replay::{NOW, Outcome, PATTERNS, replay};

/// The launches that are counted, and their samples, for a kernel whose launch `n` does `work(n)`.
fn sample(launches: u64, budget: &Budget, work: impl Fn(u64) -> f64) -> (Vec<u64>, Samples) {
    let (mut schedule, mut samples, mut counted) =
        (Schedule::default(), Samples::default(), Vec::new());
    for _ in 0..launches {
        let Some(number) = schedule.launch(budget) else {
            continue;
        };
        samples.add(number, &[work(number)]);
        schedule.charge(budget, 1.0);
        if samples.spread(0, Amount::Flops).is_some() {
            schedule.densify();
        }
        counted.push(number);
    }
    (counted, samples)
}

#[test]
fn a_steady_kernel_is_exact_from_few_samples_across_the_run() {
    let (counted, samples) = sample(1_000_000, &Budget::new(0.0, 1e9), |_| 7.0);
    assert_eq!(
        (samples.totals(1_000_000), samples.spread(0, Amount::Flops)),
        (vec![7e6], None)
    );
    assert!(counted[0] == 0 && counted.len() < 100 && counted[counted.len() - 1] > 600_000);
    assert!(counted.windows(2).all(|pair| pair[1] > pair[0] + 1));
}

#[test]
fn growing_and_cyclic_work_is_followed() {
    let budget = Budget::new(0.0, 1e9);
    let (_, growing) = sample(10_000, &budget, |number| number as f64);
    assert_near(
        growing.totals(10_000).first().copied(),
        9999.0 * 5000.0,
        0.01,
    );
    let (_, cyclic) = sample(10_000, &budget, |number| (number % 4) as f64);
    assert_near(cyclic.totals(10_000).first().copied(), 15_000.0, 0.2);
    assert_eq!(
        cyclic
            .spread(0, Amount::Flops)
            .map(|spread| (spread.min, spread.max)),
        Some((0.0, 3.0))
    );
}

#[test]
fn the_budget_holds_but_for_the_first_launch() {
    assert_eq!(sample(10_000, &Budget::new(0.0, 0.0), |_| 1.0).0, [0]);
    assert_eq!(sample(10_000, &Budget::new(0.0, 5.5), |_| 1.0).0.len(), 5);
}

#[test]
fn doubt_makes_an_estimate() {
    let judged = |counted_calls, calls, mean, p50| {
        let mut work = Work {
            counted_calls,
            ..Work::default()
        };
        judge(
            &mut work,
            calls,
            Some(&Metric {
                mean,
                p50,
                ..Metric::default()
            }),
            Some(99.0),
        );
        (work.estimate, work.seconds)
    };
    assert_eq!(judged(3, 10, Some(2.0), Some(2.0)), (false, Some(20.0)));
    assert_eq!(judged(1, 10, Some(2.0), Some(2.0)), (true, Some(20.0)));
    assert_eq!(judged(3, 10, Some(5.0), Some(2.0)), (true, Some(50.0)));
    assert_eq!(judged(1, 1, None, None), (true, Some(99.0)));
}

#[test]
fn cheap_counts_take_every_launch_until_the_budget_is_spent() {
    // Each count costs 1000 s of a launch's 1000 s, so that the test's own time does not matter.
    let (budget, mut schedule) = (Budget::new(0.1, 110_500.0), Schedule::default());
    let mut counted = Vec::new();
    for _ in 0..1_000_000 {
        if let Some(number) = schedule.next_due() {
            schedule.pace(&budget, 1000.0, 1000.0, false);
            counted.push(number);
        }
    }
    // The run's time leaves out the counts, so each takes 1100 s from the budget. Four are its reserve.
    assert_eq!(counted[96], 96);
    // In the end it keeps a 16th of the share: one launch is counted for 160 that are left out.
    counted.retain(|&number| number >= 500_000);
    assert_near(Some(counted.len() as f64), 500_000.0 / 161.0, 0.05);
}

#[test]
fn the_gaps_settle_where_counting_takes_its_share() {
    const LAUNCHES: u64 = 100_000;
    // The seconds of a launch, from one to the next, of a count, and of a change of sets at every third count.
    for [seconds, period, cost, change] in [
        [20e-6, 20e-6, 4e-6, 0.0],
        [20e-6, 20e-6, 4e-6, 40e-6],
        [1e-6, 10e-6, 4e-6, 0.0],
        [1e-3, 1e-3, 0.5e-3, 0.0],
    ] {
        let budget = Budget::with_clock(0.02, 0.005, || NOW.get());
        let (mut schedule, mut counted, mut spent) = (Schedule::default(), Vec::new(), 0.0);
        for _ in 0..LAUNCHES {
            NOW.set(NOW.get() + period);
            let Some(number) = schedule.next_due() else {
                continue;
            };
            let change = if counted.len() % 3 == 0 { change } else { 0.0 };
            NOW.set(NOW.get() + cost + change);
            spent += cost + change;
            budget.spend(change);
            schedule.pace(&budget, cost, seconds, false);
            counted.push(number as f64);
        }
        assert_near(Some(spent), 0.005 + 0.02 * period * LAUNCHES as f64, 0.1);
        // Kish's effective size of the sample. Gaps drawn evenly around a fixed mean keep three quarters.
        counted.retain(|&number| number > LAUNCHES as f64 / 2.0);
        let gaps: Vec<_> = counted.windows(2).map(|it| it[1] - it[0]).collect();
        let squares: f64 = gaps.iter().map(|gap| gap * gap).sum();
        let kept = gaps.iter().sum::<f64>().powi(2) / squares / gaps.len() as f64;
        assert!(kept > 0.7, "{kept} for launches of {seconds} s");
    }
}

#[test]
fn the_debt_of_the_first_launches_costs_no_path_its_later_samples() {
    const SECONDS: f64 = 20e-6;
    const COST: f64 = 200e-6;
    let budget = Budget::with_clock(0.02, 0.005, || NOW.get());
    let (mut paths, mut spent) = (vec![(Schedule::default(), 0); 100], 0.0);
    for step in 0..5000 {
        for (schedule, last_counted) in &mut paths {
            NOW.set(NOW.get() + SECONDS);
            if schedule.next_due().is_some() {
                NOW.set(NOW.get() + COST);
                schedule.pace(&budget, COST, SECONDS, step < 3);
                (*last_counted, spent) = (step, spent + COST);
            }
        }
    }
    assert!(paths.iter().all(|path| path.1 > 1000), "{paths:?}");
    assert!(spent < 0.03 * 100.0 * 5000.0 * SECONDS, "{spent}");
}

#[test]
fn any_pattern_of_sizes_is_estimated_closely_and_within_its_interval() {
    const RUNS: u64 = 10;
    let (mut covered, mut bounded) = (0, 0);
    for (name, pattern) in PATTERNS {
        let runs: Vec<_> = (0..RUNS)
            .map(|seed| replay(pattern, 5000, 10.0, seed))
            .collect();
        let errors: Vec<_> = runs.iter().map(Outcome::error).collect();
        // Sizes that are drawn afresh from a continuum leave the error of any random sample: their
        // relative deviation over the root of its size.
        let deviation = match name {
            "uniform" => Some(3f64.powf(-0.5)),
            "log-normal" => Some((1f64.exp() - 1.0).sqrt()),
            _ => None,
        };
        let most = deviation.map_or(0.05, |it| 4.0 * it / (runs[0].counted as f64).sqrt());
        let bias = errors.iter().sum::<f64>() / RUNS as f64;
        assert!(
            errors.iter().all(|error| error.abs() < most) && bias.abs() < most / 2.0,
            "{name}: {errors:.3?}"
        );
        assert!(
            runs.iter().all(|run| run.cost < 0.07 && run.counted > 1),
            "{name}"
        );
        bounded += runs.iter().filter_map(Outcome::is_covered).count();
        covered += runs
            .iter()
            .filter(|run| run.is_covered() == Some(true))
            .count();
    }
    assert!(
        covered as f64 >= 0.95 * bounded as f64 && bounded > 100,
        "{covered} of {bounded}"
    );
}
