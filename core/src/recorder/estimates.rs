//! The times of a thread's [thinned](super::thinning) nodes, made to fit into the calls around them.
//!
//! A timed call is a little slower than an untimed one, and samples vary. So the estimates inside a
//! node can add up to more than the node took, and then they shrink. An estimate that is less than what
//! was read inside it grows.

use super::{Clock, Recorder};
use crate::profile::Metric;
use crate::statistics::Statistics;

/// A node of which a sample was timed.
pub(super) struct Estimate {
    /// All of its finished calls.
    pub calls: Statistics,
    /// What their ticks are to be multiplied by.
    pub fit: f64,
    /// Those of the ticks that were not read.
    unread: f64,
}

impl Estimate {
    fn change(&mut self, ticks: f64, total: &mut f64) {
        self.fit += ticks / self.calls.sum().max(1) as f64;
        *total += ticks;
    }

    /// Completes the `time` of the fitted calls.
    pub fn mark(&self, time: &mut Metric) {
        // The longest call was read, so it needs no fitting.
        time.max = (time.max.zip(time.mean)).map(|(max, mean)| (max / self.fit).max(mean));
        time.mark_estimate("its calls are very short and frequent, so a sample of them was timed");
        time.remedy = Some("set KROOF_TIME_EVERY_CALL=on".into());
        time.coverage = Some(1.0 - self.unread / self.calls.sum().max(1) as f64);
    }
}

/// One for each node that has one, at the tick `now` of a run that began at `start`.
pub(super) fn of<C: Clock>(recorder: &Recorder<C>, now: u64, start: u64) -> Vec<Option<Estimate>> {
    let nodes = &recorder.tree.nodes;
    let complete = nodes.iter().map(|node| {
        let (calls, unread) = node.samples.complete(node.thinned.pending, &node.native)?;
        Some(Estimate {
            calls,
            fit: 1.0,
            unread: unread as f64,
        })
    });
    let mut estimates: Vec<_> = complete.collect();

    let finished = nodes.iter().zip(&estimates).map(|(node, estimate)| {
        let native = estimate.as_ref().map_or(&node.native, |it| &it.calls);
        (native.sum() + node.disturbed.as_ref().map_or(0, |it| it.sum())) as f64
    });
    let mut totals: Vec<_> = finished.collect();
    totals[0] = now.saturating_sub(start) as f64;
    for frame in recorder.open_calls() {
        totals[frame.node as usize] += now.saturating_sub(frame.start) as f64;
    }

    // From the leaves up, the least that each node took: what the clock read of it, or inside it.
    let mut least: Vec<_> = nodes.iter().map(|it| it.probe_ticks as f64).collect();
    // What each node holds, and the part of that which may shrink.
    let mut inside: Vec<_> = least.iter().map(|&it| (it, 0.0)).collect();
    for (id, node) in nodes.iter().enumerate().skip(1).rev() {
        least[id] = match &mut estimates[id] {
            // One with calls that never ended lacks their time.
            Some(estimate) if node.unfinished > 0 => totals[id] - estimate.unread,
            Some(estimate) => {
                let least = least[id].max(totals[id] - estimate.unread);
                estimate.change((least - totals[id]).max(0.0), &mut totals[id]);
                least
            }
            None => totals[id],
        };
        let parent = node.parent as usize;
        least[parent] += least[id];
        inside[parent].0 += totals[id];
        inside[parent].1 += totals[id] - least[id];
    }

    // From the root down: a parent comes before its children.
    for (id, node) in nodes.iter().enumerate().skip(1) {
        let parent = node.parent as usize;
        let (held, slack) = inside[parent];
        let excess = (held - totals[parent]).min(slack);
        if let Some(estimate) = &mut estimates[id]
            && excess > 0.0
            && nodes[parent].unfinished == 0
        {
            estimate.change(-excess * (totals[id] - least[id]) / slack, &mut totals[id]);
        }
    }
    estimates
}
