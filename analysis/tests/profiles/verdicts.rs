//! What few runs can tell, and runs in turn.

use kroof_analysis::diff::{Diff, Sample, Verdict};
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_core::profile::{Node, Work};

use crate::made_up::*;

fn sample(kernels: impl Into<Vec<Node>>) -> Sample {
    Sample::of(&run(0.0, kernels))
}

fn three(seconds: [f64; 3]) -> Sample {
    sample([
        kernel("a", seconds[0]),
        kernel("b", seconds[1]),
        kernel("c", seconds[2]),
    ])
}

fn is_alarm(diff: &Diff) -> bool {
    diff.changes
        .iter()
        .any(|it| it.verdict != Verdict::NoDifference)
}

fn is_slower(diff: &Diff) -> bool {
    diff.regressions(0.0).any(|it| it.label == "a")
}

#[test]
fn one_run_a_side_tells_only_what_the_other_kernels_confirm() {
    let against = |seconds| Diff::of(vec![three([1.0; 3])], vec![three(seconds)]);
    assert!(is_slower(&against([1.2, 1.0, 1.0])));
    let alone = Diff::of(
        vec![sample([kernel("a", 1.0)])],
        vec![sample([kernel("a", 1.6)])],
    );
    for busy in [against([1.7, 1.5, 1.55]), against([1.3, 1.0, 1.2]), alone] {
        assert!(!is_alarm(&busy) && busy.changes[0].cannot_tell, "{busy:?}");
        let text = busy
            .document(Detail::Largest, None)
            .render(Terminal::default());
        assert_has(&text, "cannot tell from 1 run a side");
    }
}

#[test]
fn counts_confirm_a_change_of_time() {
    let with = |seconds, instructions| {
        let work = Work {
            instructions: Some(instructions),
            counted_calls: 100,
            ..Work::default()
        };
        vec![sample([Node {
            work: Some(work.into()),
            ..kernel("a", seconds)
        }])]
    };
    let diff = Diff::of(with(1.0, 1e9), with(1.2, 1.2e9));
    assert!(is_slower(&diff));
    assert_has(
        &diff.document(Detail::Largest, None).markdown(),
        "20.0% more instructions",
    );
    assert!(!is_alarm(&Diff::of(with(1.0, 1e9), with(1.2, 1e9))));
}

/// Runs in turn, up to 16 rounds, where `noise` slows a run. Returns the settled comparison.
fn in_turn(slowdown: f64, mut noise: impl FnMut() -> f64) -> Option<Diff> {
    let mut sides = [Vec::new(), Vec::new()];
    (0..16).find_map(|_| {
        for (side, factor) in sides.iter_mut().zip([1.0, slowdown]) {
            let calls = [factor * noise(); 10];
            side.push(sample([leaf(
                kroof_core::profile::Kind::ParallelFor,
                "a",
                &calls,
            )]));
        }
        let diff = Diff::in_turn(sides[0].clone(), sides[1].clone());
        // An alarm counts at any look, settled or not.
        (diff.is_settled(None) || is_alarm(&diff)).then_some(diff)
    })
}

#[test]
fn looking_after_every_round_raises_few_false_alarms() {
    let mut random = Random(3);
    // A t test at 5% at each of these looks would raise about 12 in 60.
    for (deviation, disturbed) in [(0.1, 0.0), (0.02, 0.5)] {
        let mut noise =
            || (deviation * random.normal() + 0.5 * f64::from(random.fraction() < disturbed)).exp();
        let alarms = (0..60)
            .filter_map(|_| in_turn(1.0, &mut noise))
            .filter(is_alarm);
        assert!(alarms.count() <= 4);
    }
}

#[test]
fn runs_in_turn_settle_either_way_despite_disturbed_ones() {
    let mut random = Random(5);
    let mut noise = || (0.01 * random.normal() + 0.5 * f64::from(random.below(4) == 0)).exp();
    let found = (0..20)
        .filter_map(|_| in_turn(1.1, &mut noise))
        .filter(is_slower);
    assert!(found.count() >= 19);
    let same = in_turn(1.0, || 1.0).unwrap();
    assert!(!is_alarm(&same) && same.runs == [4, 4]);
    assert!(same.is_settled(Some(0.1)));
}
