//! Takes the passes of the counters: all on one launch by replay, or one on each of several.
//!
//! A replay saves and restores all device memory. That takes 4 ms a GiB while the copy fits on the
//! GPU, and 14 s once it does not. Without replay a metric that needs one pass is read from that
//! pass alone, so kernels can take turns. A metric that needs several gets them in a row from one
//! kernel, which holds the counters meanwhile.

use std::sync::Arc;

use kroof_core::component::{PathId, PerPath, Unavailable};
use kroof_cuda::cupti::{Chip, Profiler, Replay, Tracer};
use kroof_cuda::{Context, Memory, Result};

use super::quantity::MetricSet;
use crate::gpu::vendor::{Counters, Reading, Taken};

/// With more memory in use, a replay costs more than several passes without one.
const CHEAP_REPLAY_BYTES: u64 = 16 << 30;

/// When to replay.
#[derive(Clone, Copy)]
pub enum Policy {
    Always,
    /// While there is room on the GPU for the copy.
    IfItFits,
    IfCheap,
    Never,
}

impl Policy {
    /// From the value of the setting.
    pub fn of(setting: &str, exact: bool) -> Self {
        match setting {
            "on" => Self::Always,
            "off" => Self::Never,
            _ if exact => Self::IfItFits,
            _ => Self::IfCheap,
        }
    }

    fn replay(self, Memory { free, used }: Memory) -> Replay {
        let fits = free > used + used / 4;
        let replays = match self {
            Self::Always => true,
            Self::IfItFits => fits,
            Self::IfCheap => fits && used <= CHEAP_REPLAY_BYTES,
            Self::Never => false,
        };
        if replays {
            Replay::Kernel
        } else {
            Replay::Never
        }
    }
}

/// How far a path has come with its sample.
#[derive(Default)]
struct Progress {
    taken: Vec<usize>,
    /// Which quantities a single pass has given.
    seen: Vec<bool>,
    /// Whether some quantity turned out to need passes in a row.
    in_a_row: bool,
}

struct Holder {
    path: PathId,
    /// The paths that were turned away since its last pass.
    refused: Vec<PathId>,
    kernels: Option<usize>,
}

impl Holder {
    fn new(path: PathId, kernels: Option<usize>) -> Self {
        Self {
            path,
            refused: Vec::new(),
            kernels,
        }
    }
}

pub struct Passes {
    profiler: Profiler,
    context: Context,
    tracer: Arc<Tracer>,
    has_counted: bool,
    set: MetricSet,
    policy: Policy,
    replay: Replay,
    progress: PerPath<Progress>,
    holder: Option<Holder>,
    /// The pass that gives a kernel's time.
    timed_pass: usize,
}

impl Passes {
    pub fn open(
        chip: &Chip,
        context: Context,
        tracer: Arc<Tracer>,
        set: MetricSet,
        policy: Policy,
    ) -> Result<Self> {
        let metrics: Vec<_> = set.metrics.iter().map(String::as_str).collect();
        Ok(Self {
            profiler: Profiler::open(chip, context, &metrics)?,
            context,
            tracer,
            has_counted: false,
            set,
            policy,
            replay: Replay::Kernel,
            progress: PerPath::default(),
            holder: None,
            timed_pass: 0,
        })
    }

    fn start_pass(&mut self, path: PathId) -> Result<()> {
        self.tracer.record_kernels(false)?;
        let memory = self.context.memory()?;
        let passes = self.profiler.passes();
        // A single pass is never replayed.
        self.replay = if passes == 1 {
            Replay::Kernel
        } else {
            self.policy.replay(memory)
        };
        self.profiler.set_replay(self.replay)?;
        self.holder
            .take_if(|holder| holder.path != path || self.replay == Replay::Kernel);
        if self.holder.is_some() {
            return self.profiler.start();
        }
        if self.replay == Replay::Never {
            let progress = &*self.progress.entry(path);
            let wanted = |pass| match progress {
                Progress { in_a_row: true, .. } => pass == 0,
                // It may never run again, and its time matters most.
                Progress { seen, .. } if seen.is_empty() => pass == self.timed_pass,
                _ => !progress.taken.contains(&pass),
            };
            while !wanted(self.profiler.next_pass()) {
                self.profiler.skip_pass()?;
            }
            self.holder = progress.in_a_row.then(|| Holder::new(path, None));
        }
        self.profiler.clear()?;
        self.profiler.start()
    }

    fn stop_pass(&mut self, path: PathId, launched: usize, clean: bool) -> Result<Taken> {
        let pass = self.profiler.next_pass();
        let kernels = self.profiler.stop()?;
        let mut taken = Taken {
            kernels: kernels.len(),
            reading: None,
            complete: false,
            split: false,
        };
        let holder = self.holder.take();
        let before = holder.as_ref().and_then(|holder| holder.kernels);
        if !clean || kernels.len() != launched || before.is_some_and(|before| before != launched) {
            taken.complete = true;
            return Ok(taken);
        }
        let mut reading = self.set.read(&kernels);
        taken.split = self.replay == Replay::Never && launched > 0;
        taken.complete = !taken.split;
        if taken.split && holder.is_some() {
            if self.profiler.next_pass() != 0 {
                self.holder = Some(Holder::new(path, Some(launched)));
                return Ok(taken);
            }
            // The time is that of an earlier launch.
            (reading.nanoseconds, taken.complete) = (None, true);
        } else if taken.split {
            taken.complete = self.note_single_pass(path, pass, &reading);
        }
        taken.reading = Some(reading);
        Ok(taken)
    }

    /// Returns whether that completes the path's sample.
    fn note_single_pass(&mut self, path: PathId, pass: usize, reading: &Reading) -> bool {
        if reading.nanoseconds.is_some() {
            self.timed_pass = pass;
        }
        let progress = self.progress.entry(path);
        progress.seen.resize(self.set.quantities(), false);
        progress
            .seen
            .iter_mut()
            .zip(&reading.values)
            .for_each(|(seen, value)| *seen |= value.is_some());
        progress.taken.push(pass);
        if progress.taken.len() < self.profiler.passes() {
            return false;
        }
        progress.taken.clear();
        progress.in_a_row = progress.seen.contains(&false);
        !progress.in_a_row
    }
}

impl Counters for Passes {
    fn passes(&self) -> usize {
        self.profiler.passes()
    }

    /// A path that is launched twice while the holder is not launched once takes the counters over:
    /// it will be done sooner, and the holder may never run again.
    fn admit(&mut self, path: PathId) -> bool {
        match &mut self.holder {
            Some(holder) if holder.path != path && !holder.refused.contains(&path) => {
                holder.refused.push(path);
                false
            }
            _ => true,
        }
    }

    fn start(&mut self, path: PathId) -> Result<()> {
        self.start_pass(path)
            .inspect_err(|_| drop(self.tracer.record_kernels(true)))
    }

    fn stop(&mut self, path: PathId, launched: usize, clean: bool) -> Result<Taken> {
        let (taken, resumed) = (
            self.stop_pass(path, launched, clean),
            self.tracer.record_kernels(true),
        );
        let taken = taken.and_then(|taken| resumed.map(|()| taken))?;
        self.has_counted |= taken.kernels > 0;
        if launched > 0 && !self.has_counted {
            return Err(Unavailable::new(
                "CUPTI reported success and counted nothing, as it does when it is older than the driver",
                "set KROOF_CUPTI_LIBRARY to the libcupti.so of the CUDA version that nvidia-smi shows",
            ));
        }
        Ok(taken)
    }
}
