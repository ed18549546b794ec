//! The times of a thread's [thinned](super::thinning) nodes, made to fit into the calls around them.
//!
//! A timed call is a little slower than an untimed one, and samples vary. So the estimates inside a
//! node can add up to more than the node took, and then they shrink.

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
    pub fn mark(&self, time: &mut Metric) {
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

    // What each node holds, and the unread part of that.
    let mut inside: Vec<_> = nodes
        .iter()
        .map(|it| (it.probe_ticks as f64, 0.0))
        .collect();
    for (id, node) in nodes.iter().enumerate().skip(1) {
        let (total, unread) = &mut inside[node.parent as usize];
        *total += totals[id];
        *unread += estimates[id].as_ref().map_or(0.0, |it| it.unread);
    }

    // A parent comes before its children. One with calls that never ended lacks their time.
    for (id, node) in nodes.iter().enumerate().skip(1) {
        let parent = node.parent as usize;
        let (held, unread) = inside[parent];
        let excess = (held - totals[parent]).min(unread);
        if let Some(estimate) = &mut estimates[id]
            && excess > 0.0
            && nodes[parent].unfinished == 0
        {
            let cut = excess * estimate.unread / unread;
            estimate.fit = 1.0 - cut / estimate.calls.sum().max(1) as f64;
            totals[id] -= cut;
        }
    }
    estimates
}
