//! Very short, very frequent calls, of which only a sample is timed.

use std::cell::Cell;
use std::sync::Arc;

use kroof_core::component::{Backend, Space};
use kroof_core::profile::{Kind, Metric, Node, WALL_TIME};
use kroof_core::recorder::{Clock, Label, Recorder, Run, Snapshot};

use crate::assert_near;
use crate::recorder::{TestClock, open_with, pass};

const CALLS: u64 = 200_000;
/// The ticks between beats, as at the start of a run.
const BEAT: u64 = 5_000_000;

thread_local!(static READINGS: Cell<u64> = const { Cell::new(0) });

struct CountedClock;

impl Clock for CountedClock {
    fn now(&self) -> u64 {
        READINGS.set(READINGS.get() + 1);
        TestClock.now()
    }

    fn seconds_per_tick(&self) -> f64 {
        1.0
    }
}

/// A launching thread, which takes the first beat that came since its last event.
struct Thread {
    run: Arc<Run>,
    recorder: Recorder<CountedClock>,
}

impl Thread {
    fn with(variable: &str, value: &str) -> Self {
        let run = open_with(variable, value);
        let recorder = Recorder::new(Arc::clone(&run), CountedClock);
        Self { run, recorder }
    }

    fn new() -> Self {
        Self::with("KROOF_COMPONENTS", "")
    }

    fn work(&mut self, ticks: u64) {
        let next_beat = (TestClock.now() / BEAT + 1) * BEAT;
        pass(ticks);
        if TestClock.now() >= next_beat {
            self.timed(|recorder| recorder.beat(next_beat));
        }
    }

    fn timed<T>(&mut self, event: impl FnOnce(&mut Recorder<CountedClock>) -> T) -> T {
        self.recorder.catch_up();
        let result = event(&mut self.recorder);
        self.recorder.allow_untimed();
        result
    }

    fn begin(&mut self, kind: Kind, label: &str) -> u64 {
        let (label, space) = (label.as_bytes(), Space::default());
        let untimed = (self.recorder).begin_untimed(kind, space.backend, |it| label.is(it));
        untimed.unwrap_or_else(|| self.timed(|recorder| recorder.begin(kind, label, space)))
    }

    fn kernel(&mut self, label: &str, ticks: u64) {
        let id = self.begin(Kind::ParallelFor, label);
        self.work(ticks);
        if !self.recorder.end_untimed(Kind::ParallelFor, Some(id)) {
            self.timed(|recorder| recorder.end(id));
        }
    }

    fn region(&mut self, label: &str, body: impl FnOnce(&mut Self)) {
        self.begin(Kind::Region, label);
        body(self);
        if !self.recorder.end_untimed(Kind::Region, None) {
            self.timed(Recorder::pop_region);
        }
    }

    fn tree(&self) -> Node {
        let mut snapshot = Snapshot::new(&TestClock, 0);
        snapshot.add(&self.recorder);
        snapshot.finish(&self.run, TestClock.now(), |_| {}).tree
    }

    /// The tree after `CALLS` of `step`.
    fn repeat(mut self, step: impl Fn(&mut Self, u64)) -> Node {
        (0..CALLS).for_each(|call| step(&mut self, call));
        self.tree()
    }
}

fn time<'a>(root: &'a Node, label: &str) -> &'a Metric {
    let node = root.walk().find(|node| node.label == label).unwrap();
    &node.metrics[WALL_TIME]
}

#[test]
fn all_are_counted_few_are_timed_and_the_time_is_a_close_estimate() {
    let root = Thread::new().repeat(|thread, call| {
        thread.region("step", |thread| {
            thread.kernel("steady", 300);
            thread.work(200);
            // A cycle, with which a fixed stride would fall in step.
            thread.kernel("cyclic", [100, 900][call as usize % 2]);
        });
    });
    assert!(root.walk().skip(1).all(|node| node.calls == CALLS));
    assert!(READINGS.get() < 6 * CALLS / 10, "{}", READINGS.get());
    for (label, mean) in [("step", 1000), ("steady", 300), ("cyclic", 500)] {
        let time = time(&root, label);
        assert_near(time.total, (mean * CALLS) as f64, 0.04);
        assert!(time.estimate && time.coverage < Some(0.1), "{time:?}");
        assert!(time.remedy.as_ref().unwrap().contains("TIME_EVERY_CALL"));
    }
    assert_nested(&root);
}

#[track_caller]
fn assert_nested(root: &Node) {
    for node in root.walk() {
        let total = |node: &Node| node.total(WALL_TIME).unwrap();
        let inside: f64 = node.children.iter().map(total).sum();
        assert!(inside <= total(node) * (1.0 + 1e-9), "{}", node.label);
    }
}

#[test]
fn estimates_that_are_too_high_fit_into_the_run_however_late_it_is_saved() {
    let mut thread = Thread::new();
    thread.kernel("k", 20 * BEAT);
    for _ in 0..CALLS {
        let readings = READINGS.get();
        let id = thread.begin(Kind::ParallelFor, "k");
        // Being timed slows a call.
        thread.work(if READINGS.get() == readings { 300 } else { 400 });
        if !thread.recorder.end_untimed(Kind::ParallelFor, Some(id)) {
            thread.timed(|recorder| recorder.end(id));
        }
    }
    let (mut snapshot, end) = (Snapshot::new(&TestClock, 0), TestClock.now());
    snapshot.end_at(end);
    pass(20 * BEAT);
    snapshot.add(&thread.recorder);
    let root = snapshot.finish(&thread.run, TestClock.now(), |_| {}).tree;
    assert_near(root.total(WALL_TIME), end as f64, 1e-9);
    assert_near(time(&root, "k").total, end as f64, 1e-9);
    assert_near(time(&root, "k").max, (20 * BEAT) as f64, 1e-9);
}

#[test]
fn an_estimate_is_never_less_than_what_was_read_inside_it() {
    let always_timed = Space {
        backend: Backend::Cuda,
        ..Space::default()
    };
    for cycle in 2..10 {
        let root = Thread::new().repeat(|thread, call| {
            thread.region("step", |thread| {
                let id = thread.timed(|it| it.begin(Kind::ParallelFor, &b"k"[..], always_timed));
                thread.work(if call % cycle == 0 { 900 } else { 100 });
                thread.timed(|recorder| recorder.end(id));
            });
            thread.work(500);
        });
        assert!(time(&root, "step").estimate && !time(&root, "k").estimate);
        assert_nested(&root);
    }
}

fn assert_exact(root: &Node, label: &str, ticks: u64) {
    let time = time(root, label);
    assert_eq!((time.total, time.estimate), (Some(ticks as f64), false));
}

#[test]
fn the_switch_times_every_call() {
    let thread = Thread::with("KROOF_TIME_EVERY_CALL", "on");
    let root = thread.repeat(|thread, call| thread.kernel("k", 100 + call % 2));
    assert_exact(&root, "k", 100 * CALLS + CALLS / 2);
}

#[test]
fn a_probe_that_needs_every_call_gets_it() {
    let root = Thread::with("KROOF_COMPONENTS", "clumsy").repeat(|it, _| it.kernel("k", 100));
    assert_exact(&root, "k", 100 * CALLS);
}

#[test]
fn calls_that_are_far_apart_or_not_short_are_all_timed() {
    let root = Thread::new().repeat(|thread, _| {
        thread.kernel("rare", 100);
        thread.work(20_000);
    });
    assert_exact(&root, "rare", 100 * CALLS);

    let root = Thread::new().repeat(|thread, _| {
        thread.kernel("long", 20_000);
        (0..9).for_each(|_| thread.kernel("short", 100));
    });
    assert_exact(&root, "long", 20_000 * CALLS);
    assert!(time(&root, "short").estimate);
}

#[test]
fn one_long_call_among_them_is_seen_and_stands_for_no_other() {
    for place in (0..20).map(|it| CALLS / 2 + it * 7) {
        let ticks = |call| if call == place { 20 * BEAT } else { 300 };
        let root = Thread::new().repeat(|thread, call| thread.kernel("k", ticks(call)));
        let time = time(&root, "k");
        assert_near(time.max, (20 * BEAT) as f64, 0.01);
        assert_near(time.total, (20 * BEAT + 300 * CALLS) as f64, 0.01);
    }
}

#[test]
fn spikes_that_beats_would_miss_are_not_lost() {
    // Half of the time, from the second quarter on.
    let is_spike = |call| call >= CALLS / 4 && call % 2000 == 0;
    let ticks = |call| if is_spike(call) { 600_000 } else { 300 };
    let root = Thread::new().repeat(|thread, call| thread.kernel("k", ticks(call)));
    let truth: u64 = (0..CALLS).map(ticks).sum();
    assert_near(time(&root, "k").total, truth as f64, 0.03);
}

#[test]
fn an_interrupt_in_a_timed_call_does_not_count_for_the_untimed_ones() {
    let mut thread = Thread::new();
    (0..20_000).for_each(|_| thread.kernel("k", 300));
    let (mut calls, readings) = (20_000, READINGS.get());
    while READINGS.get() == readings {
        let id = thread.begin(Kind::ParallelFor, "k");
        pass(if READINGS.get() == readings {
            300
        } else {
            250_000
        });
        thread.timed(|recorder| recorder.end(id));
        calls += 1;
    }
    let truth = 300 * calls + 250_000;
    assert_near(time(&thread.tree(), "k").total, truth as f64, 0.04);
}

#[test]
fn calls_that_are_open_and_untimed_are_in_a_snapshot() {
    let mut thread = Thread::new();
    for call in 1..=20_100 {
        thread.region("outer", |thread| {
            thread.region("inner", |thread| {
                thread.work(300);
                if call > 20_000 {
                    let open: Vec<_> = thread.recorder.open_regions();
                    assert_eq!(open, ["outer".into(), "inner".into()]);
                    assert!(thread.tree().walk().skip(1).all(|it| it.calls == call));
                }
            });
        });
    }
    assert!(time(&thread.tree(), "inner").estimate);
}

#[test]
fn a_long_wait_between_them_is_not_theirs() {
    let root = Thread::new().repeat(|thread, call| {
        thread.kernel("k", 300);
        thread.work(if call % 50_000 == 49_000 {
            20 * BEAT
        } else {
            0
        });
    });
    assert_near(time(&root, "k").total, (300 * CALLS) as f64, 0.01);
}

#[test]
fn a_region_that_is_usually_short_keeps_the_long_kernel_inside_it() {
    let root = Thread::new().repeat(|thread, call| {
        thread.region("step", |thread| {
            thread.work(300);
            if call == CALLS / 2 {
                thread.kernel("output", BEAT / 2);
            }
        });
    });
    assert_exact(&root, "output", BEAT / 2);
    assert_near(time(&root, "step").max, (BEAT / 2) as f64, 0.01);
}
