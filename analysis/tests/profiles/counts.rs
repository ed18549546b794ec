//! Comparisons of counted work.

use kroof_analysis::diff::{CountChange, CountDiff, CountVerdict, Sample};
use kroof_core::profile::*;

use crate::made_up::*;

fn diff(before: &Profile, after: &Profile) -> CountDiff {
    CountDiff::of(vec![Sample::of(before)], vec![Sample::of(after)]).unwrap()
}

fn row(before: &Profile, after: &Profile) -> CountChange {
    diff(before, after)
        .changes
        .into_iter()
        .find(|it| it.label == "a")
        .unwrap()
}

fn counted(label: &str, instructions: f64, work: Work) -> Node {
    let work = Work {
        instructions: Some(instructions),
        counted_calls: if work.estimate { 10 } else { 100 },
        ..work
    };
    Node {
        work: Some(work.into()),
        ..kernel(label, 1.0)
    }
}

/// A kernel with one instruction on each of these lines, which runs so often.
fn with_lines(file: &str, lines: &[(u32, f64)]) -> Profile {
    let (mut code, mut execution) = (Code::default(), Execution::default());
    for &(line, executions) in lines {
        let address = Address {
            module: ModuleId(1),
            offset: 16 * u64::from(line),
        };
        let line = Some(SourceLine {
            file: file.into(),
            line,
            function: "f".into(),
        });
        code.instructions.insert(
            address,
            Instruction {
                length: 4,
                ..Instruction::default()
            },
        );
        code.locations.push(Location::new((
            Place {
                line,
                ..Place::default()
            },
            vec![address],
        )));
        execution.blocks.insert(
            address,
            Block {
                instructions: 1,
                executions,
                ..Block::default()
            },
        );
        execution.instructions += executions;
    }
    let mut node = counted("a", execution.instructions, Work::default());
    node.execution = Some(execution.into());
    Profile {
        code,
        ..run(0.0, [node])
    }
}

#[test]
fn an_added_line_is_named_though_the_rest_moved_to_another_file() {
    let before = with_lines("/old/a.cpp", &[(10, 5e6), (11, 3e6), (12, 2e6)]);
    let after = with_lines("/new/b.cpp", &[(11, 5e6), (12, 2e5), (13, 3e6), (14, 2e6)]);
    let lines = |a, b| {
        Vec::from_iter(
            row(a, b)
                .lines
                .iter()
                .map(|it| (it.line_before, it.line, it.after - it.before)),
        )
    };
    assert_eq!(lines(&before, &after), [(None, Some(12), 2e5)]);
    assert_eq!(lines(&after, &before), [(Some(12), None, -2e5)]);
    let failures = |limit| diff(&before, &after).regressions(limit).count();
    assert_eq!([0.01, 0.02].map(failures), [2, 0]);
}

#[test]
fn estimates_differ_only_beyond_their_intervals() {
    let uneven = |instructions, has_interval: bool| {
        let bounds = Bounds {
            low: 0.95,
            high: 1.05,
        };
        let work = Work {
            estimate: true,
            spread: Some(Spread {
                of: Amount::Flops,
                min: 1.0,
                max: 9.0,
                relative_stddev: 1.0,
            }),
            interval: has_interval.then_some(
                Interval {
                    flops: bounds,
                    bytes: bounds,
                }
                .times(1e6),
            ),
            ..Work::default()
        };
        run(0.0, [counted("a", instructions, work)])
    };
    let steady = Work {
        estimate: true,
        ..Work::default()
    };
    let before = uneven(1e9, true);
    for after in [
        uneven(1.09e9, true),
        uneven(3e9, false),
        run(0.0, [counted("a", 3e8, steady)]),
    ] {
        let row = row(&before, &after);
        assert!(
            row.cannot_tell
                && row.estimate
                && row.instructions.verdict == CountVerdict::NoDifference
        );
    }
    assert_eq!(
        row(&before, &uneven(1.5e9, true)).instructions.verdict,
        CountVerdict::More
    );
}

#[test]
fn a_new_kernel_fails_through_the_sum_and_an_uncounted_one_is_named() {
    let kernel = |label, instructions| counted(label, instructions, Work::default());
    let before = run(0.0, [kernel("a", 1e9)]);
    let failures = |after| {
        diff(&before, &after)
            .regressions(0.05)
            .map(|it| it.inclusive)
            .collect::<Vec<_>>()
    };
    assert_eq!(failures(run(0.0, [kernel("renamed", 1e9)])), [false; 0]);
    assert_eq!(
        failures(run(0.0, [kernel("a", 1e9), kernel("b", 1e8)])),
        [true]
    );

    let lost = Work {
        incomplete: Some("it starts a process".into()),
        ..Work::default()
    };
    let diff = diff(
        &before,
        &run(0.0, [counted("a", 1.0, lost), kernel("b", 1.0)]),
    );
    assert_eq!(diff.uncounted[0].reason, "it starts a process");
    assert!(diff.obstacle.is_some() && diff.changes.iter().all(|it| it.label != "a"));
}

#[test]
fn a_gpu_is_compared_by_its_own_counts() {
    let with = |instructions| {
        let work = Work {
            device: Some(Device::Gpu),
            counted_calls: 100,
            ..Work::default()
        };
        let counters = [(GpuCounter::Instructions, instructions)].into();
        let inspection = Some(Box::new(Inspection {
            counters,
            ..Inspection::default()
        }));
        run(
            0.0,
            [Node {
                work: Some(work.into()),
                inspection,
                ..gpu_kernel("a", 1.0)
            }],
        )
    };
    let row = row(&with(1e8), &with(1.02e8));
    assert_eq!(
        (row.device, row.instructions.verdict),
        (Device::Gpu, CountVerdict::More)
    );
    assert_close(row.instructions.growth(), 0.02);
}
