//! What one thread did during one window.

use std::ops::Range;
use std::sync::Arc;

use kroof_core::profile::State;
use kroof_process::threads::ThreadId;
use kroof_process::unwind::Snapshot;

/// Times are nanoseconds on the hooks' clock. Spans are in order, and the rest was spent blocked.
#[derive(Debug, Default)]
pub struct Activity {
    pub running: Vec<Range<u64>>,
    pub preempted: Vec<Range<u64>>,
    pub unsampled: Vec<Unsampled>,
    pub samples: Vec<Sample>,
    pub faults: Vec<Fault>,
    /// Only a launching thread has these. They are in order.
    pub moments: Vec<Moment>,
    /// The threads that it started, and when.
    pub children: Vec<(ThreadId, u64)>,
    /// The code that it loaded, and when.
    pub loads: Vec<(Range<u64>, u64)>,
    pub lost_records: u64,
    /// How near its rings came to overflowing, from 0 to 1.
    pub fullness: f64,
}

/// A span of which only the shares are known.
#[derive(Debug, Clone)]
pub struct Unsampled {
    pub span: Range<u64>,
    pub running: f64,
    pub preempted: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub time: u64,
    pub instruction: u64,
    /// The seconds, or the faults, that it stands for.
    pub weight: f64,
}

/// A sample of all that a thread does, on the processor or off it.
#[derive(Debug)]
pub struct Moment {
    pub time: u64,
    pub state: State,
    pub is_blocked: bool,
    /// The time that it stands for.
    pub seconds: f64,
    pub snapshot: Option<Snapshot>,
}

#[derive(Debug)]
pub struct Fault {
    pub sample: Sample,
    /// The address that was touched, and the label of the View that held it.
    pub data: u64,
    pub view: Option<Arc<str>>,
}

impl Unsampled {
    /// From the nanoseconds that went each way.
    pub fn new(span: Range<u64>, running: u64, preempted: u64) -> Self {
        let length = span.end.saturating_sub(span.start).max(1) as f64;
        Self {
            span,
            running: running as f64 / length,
            preempted: preempted as f64 / length,
        }
    }
}

/// The nanoseconds in `spans`.
pub fn length(spans: &[Range<u64>]) -> u64 {
    spans.iter().map(|span| span.end - span.start).sum()
}

impl Activity {
    /// Whether the thread slept throughout.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.preempted.is_empty() && self.unsampled.is_empty()
    }

    /// Adds each preemption to the next moment on the processor, so that it counts for the code that
    /// was held up. It takes the nanoseconds that were left over before, and returns those that are now.
    pub fn charge_preemptions(&mut self, mut held_up: u64) -> u64 {
        let mut spans = &self.preempted[..];
        for moment in self.moments.iter_mut().filter(|it| !it.is_blocked) {
            let before;
            (before, spans) = spans.split_at(spans.partition_point(|it| it.end <= moment.time));
            moment.seconds += (std::mem::take(&mut held_up) + length(before)) as f64 * 1e-9;
        }
        held_up + length(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preemption_counts_for_the_next_sample_alone() {
        const SECOND: u64 = 1_000_000_000;
        let moment = |seconds| Moment {
            time: seconds * SECOND,
            state: State::Running,
            is_blocked: false,
            seconds: 1.0,
            snapshot: None,
        };
        let spans = [2..4, 5..8, 11..15].map(|it| it.start * SECOND..it.end * SECOND);
        let mut activity = Activity {
            preempted: spans.into(),
            moments: [1, 9, 10].map(moment).into(),
            ..Activity::default()
        };
        assert_eq!(activity.charge_preemptions(2 * SECOND), 4 * SECOND);
        let seconds = Vec::from_iter(activity.moments.iter().map(|it| it.seconds.round()));
        assert_eq!(seconds, [3.0, 6.0, 1.0]);
    }
}
