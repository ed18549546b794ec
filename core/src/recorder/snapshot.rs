//! Gathers the recorders of a run into a profile, without disturbing them.

use super::gate::Gate;
use super::tree::TreeNode;
use super::{Clock, Recorder, Run, estimates, shape};
use crate::component::{PathId, PerPath, Report};
use crate::profile::{
    LEFT_OUT_TIME, Metric, NATIVE_TIME, Node, Omission, Profile, TOOL_TIME, WALL_TIME, Warning,
};

use crate::{lock, names, panics};

/// With more of its time around the starts of pauses, a node's samples would mislead.
const MOST_BLUR: f64 = 0.1;

/// The calls of all threads so far. Open calls count with the time that they have taken.
pub struct Snapshot {
    /// The tick at which the run began.
    start: u64,
    /// The one at which it ended, if it has.
    end: Option<u64>,
    seconds_per_tick: f64,
    values: PerPath<Node>,
    /// The ticks that were left out of each path's self time, for each reason.
    omitted: PerPath<[u64; Omission::ALL.len()]>,
    blurred: PerPath<u64>,
    running: Vec<Vec<String>>,
    threads_with_calls: u32,
    allocated_bytes: u64,
    with_components: bool,
}

impl Snapshot {
    /// An empty one, of a run that began at the tick `start`.
    pub fn new(clock: &impl Clock, start: u64) -> Self {
        Self {
            start,
            end: None,
            omitted: PerPath::default(),
            blurred: PerPath::default(),
            seconds_per_tick: clock.seconds_per_tick(),
            values: PerPath::default(),
            running: Vec::new(),
            threads_with_calls: 0,
            allocated_bytes: 0,
            with_components: true,
        }
    }

    /// Says that the run ended at the tick `end`, before any calls are added.
    pub fn end_at(&mut self, end: u64) {
        self.end = Some(end);
    }

    /// Leaves out what the components measured, because a stopped thread may hold their locks.
    pub fn leave_out_components(&mut self) {
        self.with_components = false;
    }

    /// Adds one thread's calls.
    pub fn add<C: Clock>(&mut self, recorder: &Recorder<C>) {
        let now = self.end.unwrap_or_else(|| recorder.clock.now());
        let estimates = estimates::of(recorder, now, self.start);
        for (node, estimate) in recorder.tree.nodes.iter().zip(estimates) {
            let native = estimate.as_ref().map_or(&node.native, |it| &it.calls);
            let scale = self.seconds_per_tick * estimate.as_ref().map_or(1.0, |it| it.fit);
            let mut values = Node {
                course: (node.marks).course(native, self.start, self.seconds_per_tick, scale),
                ..values_of(node, native.metric(scale), self.seconds_per_tick)
            };
            if let Some((estimate, time)) = estimate.zip(values.metrics.get_mut(WALL_TIME)) {
                estimate.mark(time);
            }
            self.values.entry(node.path).absorb_values(&values);
            for (why, &ticks) in node.omitted.iter().enumerate().filter(|it| *it.1 > 0) {
                self.omitted.entry(node.path)[why] += ticks;
            }
            *self.blurred.entry(node.path) += node.blurred_ticks;
        }
        if let Some((omitting, node)) = recorder.omitting.zip(recorder.accountable_node()) {
            let ticks = now.saturating_sub(omitting.since.unwrap_or(now));
            self.omitted.entry(recorder.tree[node].path)[omitting.why as usize] += ticks;
        }
        let mut labels = Vec::new();
        for frame in &recorder.open_calls() {
            let node = &recorder.tree[frame.node];
            let mut open = TreeNode::default();
            let ended = recorder.run.handover.end_of(frame, false);
            open.add_call(
                ended.unwrap_or(now).saturating_sub(frame.start),
                frame.disturbed,
            );
            self.values
                .entry(node.path)
                .absorb_values(&all_timed(&open, self.seconds_per_tick));
            labels.extend(ended.is_none().then(|| node.text.to_string()));
        }
        self.running.extend((!labels.is_empty()).then_some(labels));
        self.allocated_bytes = self
            .allocated_bytes
            .saturating_add(recorder.allocated_bytes);
        self.threads_with_calls += u32::from(recorder.tree.nodes.len() > 1);
    }

    /// The profile of `run` up to its end, or else the tick `now`, with what the components report.
    ///
    /// `describe` fills in what the recorders do not know, before the components see it.
    pub fn finish(mut self, run: &Run, now: u64, describe: impl FnOnce(&mut Report)) -> Profile {
        let end = self.end.unwrap_or(now);
        let mut whole = TreeNode::default();
        whole.add_call(end.saturating_sub(self.start), false);
        self.values
            .entry(PathId::ROOT)
            .absorb_values(&all_timed(&whole, self.seconds_per_tick));

        let mut report = Report::new(run.paths().nodes());
        for (path, node) in report.nodes() {
            let values = std::mem::take(self.values.entry(path));
            (node.calls, node.unfinished_calls, node.metrics) =
                (values.calls, values.unfinished_calls, values.metrics);
            node.course = values.course;
            node.update_percentiles();
            explain_unfinished(node);
        }
        report.derive_self(WALL_TIME);
        report.sum_up(TOOL_TIME);
        self.report_omissions(&mut report);
        report.profile.running = self.running;
        report.profile.metadata.launching_threads = run.threads();
        report.profile.metadata.allocated_bytes = self.allocated_bytes;
        let namesakes = crate::lock_soon(&run.namesakes).map(|it| it.0.clone());
        report.profile.metadata.namesakes = namesakes.unwrap_or_default();
        describe(&mut report);
        run.report_components(&mut report, self.with_components);

        let mut profile = report.finish();
        profile
            .tree
            .children
            .extend(lock(&run.sections).nodes(end, self.seconds_per_tick));
        profile.warnings.splice(0..0, run.warnings().list());
        profile.warnings.extend(panics::RECORDED.list());
        profile.warnings.extend(unfinished_warning(&profile.tree));
        profile
            .warnings
            .extend(run.gate.iter().filter_map(Gate::warning));
        if self.threads_with_calls > 1 {
            profile.warnings.push(Warning {
                code: "several_launching_threads".into(),
                count: self.threads_with_calls.into(),
                message: "several threads launched work at once; their times are summed, and may exceed the run's".into(),
            });
        }
        shape::apply(&mut profile.tree, &run.context().settings);
        names::assign(&mut profile.tree);
        profile
    }

    fn report_omissions(&self, report: &mut Report) {
        for (path, omitted) in self.omitted.iter() {
            let Some(node) = report.node(path) else {
                continue;
            };
            // An estimate may be more than there is.
            let mut room = (node.own(WALL_TIME) - node.tool_seconds()).max(0.0);
            let mut time = Metric::of_total(0.0);
            for (why, &ticks) in Omission::ALL
                .into_iter()
                .zip(omitted)
                .filter(|it| *it.1 > 0)
            {
                let seconds = match why {
                    // All of the root's own time is outside the chosen regions.
                    Omission::NotChosen => room,
                    _ => (ticks as f64 * self.seconds_per_tick).min(room),
                };
                (room, time.total) = (room - seconds, time.total.map(|sum| sum + seconds));
                *report.profile.left_out.entry(why).or_default() += seconds;
                if why == Omission::Paused {
                    time.mark_estimate(
                        "Kokkos does not report a pause, so it is found by looking now and then",
                    );
                }
            }
            report.set(path, LEFT_OUT_TIME, time);
            let blurred = self
                .blurred
                .get(path)
                .map_or(0.0, |&it| it as f64 * self.seconds_per_tick);
            if blurred > MOST_BLUR * room {
                report.blurred.push(path);
            }
        }
        report.sum_up(LEFT_OUT_TIME);
    }
}

fn all_timed(recorded: &TreeNode, seconds_per_tick: f64) -> Node {
    values_of(
        recorded,
        recorded.native.metric(seconds_per_tick),
        seconds_per_tick,
    )
}

/// The calls and times of `recorded`, whose `native` calls are given, as a node without a label.
fn values_of(recorded: &TreeNode, native: Metric, seconds_per_tick: f64) -> Node {
    let mut node = Node {
        calls: recorded.finished_calls() + recorded.unfinished,
        unfinished_calls: recorded.unfinished,
        ..Node::default()
    };
    let of = |calls: u64, metric: Metric| Metric {
        measured_calls: (calls != node.calls).then_some(calls),
        ..metric
    };
    let mut wall = of(recorded.native_calls(), native);
    if let Some(disturbed) = &recorded.disturbed {
        let (native, slowed) = (
            wall,
            of(disturbed.count(), disturbed.metric(seconds_per_tick)),
        );
        let slowdown = native
            .mean
            .zip(slowed.total)
            .map(|(mean, total)| (total - mean * disturbed.count() as f64).max(0.0));
        wall = slowed;
        if native.total.is_some() {
            wall.absorb(
                node.calls - recorded.native.count(),
                &native,
                recorded.native.count(),
            );
        }
        node.metrics.insert(
            NATIVE_TIME.into(),
            Metric {
                total: None,
                ..native
            },
        );
        if let Some(seconds) = slowdown {
            let mut time = Metric::of_total(seconds);
            time.mark_estimate(
                "it includes how much longer the counted calls took than the others",
            );
            node.metrics.insert(TOOL_TIME.into(), time);
        }
    }
    if recorded.probe_ticks > 0 {
        let time = node.metrics.entry(TOOL_TIME.into()).or_default();
        *time.total.get_or_insert(0.0) += recorded.probe_ticks as f64 * seconds_per_tick;
    }
    if wall.total.is_some() {
        node.metrics.insert(WALL_TIME.into(), wall);
    }
    node
}

fn explain_unfinished(node: &mut Node) {
    if node.unfinished_calls > 0 {
        let time = node.metrics.entry(WALL_TIME.into()).or_default();
        time.reason = Some("calls that never ended, as when a kernel throws, have no time".into());
    }
}

fn unfinished_warning(tree: &Node) -> Option<Warning> {
    let first = tree.walk().find(|node| node.unfinished_calls > 0)?;
    Some(Warning {
        code: "unfinished_call".into(),
        count: tree.walk().map(|node| node.unfinished_calls).sum(),
        message: format!(
            "`{}` began and never ended, as when a kernel throws; such calls are counted, and their time stays in the call around them",
            first.label
        ),
    })
}
