//! Takes the passes of the counters: all on one launch by replay, or one on each of several.
//!
//! A replay saves and restores all device memory. That takes 4 ms a GiB while the copy fits on the
//! GPU, and 14 s once it does not. Without replay a metric that needs one pass is read from that
//! pass alone, so kernels can take turns. A metric that needs several gets them in a row from one
//! kernel, which holds the counters meanwhile.

use std::sync::Arc;

use kroof_core::component::Unavailable;
use kroof_cuda::cupti::{Chip, Cupti, Profiler, Replay, Tracer};
use kroof_cuda::{Context, Memory, Result};
use rustc_hash::FxHashMap;

use super::quantity::{MetricSet, Quantity};
use crate::gpu::obstacle::Obstacle;
use crate::gpu::vendor::{Reading, Site, Taken};

/// With more memory in use, a replay costs more than several passes without one.
const CHEAP_REPLAY_BYTES: u64 = 16 << 30;
/// The GPU kernels of one call that there is room for at first, and once a call has needed more.
/// The larger room adds 10 ms to each counted launch, and 40 ms to each opening of the counters.
const FEW_KERNELS: usize = 4;
pub const MOST_KERNELS: usize = 32;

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

/// How far a site has come with its sample.
#[derive(Default)]
struct Progress {
    taken: Vec<usize>,
    /// Which quantities a single pass has given.
    seen: Vec<bool>,
    /// The latest value of each.
    values: Vec<Option<f64>>,
    /// Whether some quantity turned out to need passes in a row.
    in_a_row: bool,
}

struct Holder {
    site: Site,
    /// The sites that were turned away since its last pass.
    refused: Vec<Site>,
    kernels: Option<usize>,
}

impl Holder {
    fn new(site: Site, kernels: Option<usize>) -> Self {
        Self {
            site,
            refused: Vec::new(),
            kernels,
        }
    }
}

/// What to count.
pub struct Wanted {
    pub quantities: Vec<Quantity>,
    pub needs_deferred: NeedsDeferred,
    pub policy: Policy,
    /// Whether no launch may be missed.
    pub exact: bool,
}

/// Whether a launch with these values needs the deferred quantities; none if they cannot tell.
pub type NeedsDeferred = Box<dyn Fn(&[Option<f64>]) -> Option<bool> + Send>;

pub struct Passes {
    /// None while the counters are released.
    profiler: Option<Profiler>,
    cupti: &'static Cupti,
    pub chip: Chip,
    context: Context,
    tracer: Arc<Tracer>,
    has_counted: bool,
    wanted: Wanted,
    set: MetricSet,
    has_deferred: bool,
    room: usize,
    count: usize,
    replay: Replay,
    /// Whether kernel records are paused for the pass that is under way.
    is_paused: bool,
    progress: FxHashMap<Site, Progress>,
    holder: Option<Holder>,
    /// The pass that gives a kernel's time.
    timed_pass: usize,
}

impl Passes {
    pub fn open(
        cupti: &'static Cupti,
        chip: Chip,
        context: Context,
        tracer: Arc<Tracer>,
        wanted: Wanted,
    ) -> Result<Self> {
        let mut passes = Self {
            profiler: None,
            cupti,
            chip,
            context,
            tracer,
            has_counted: false,
            set: MetricSet::new(wanted.quantities.iter(), false),
            room: if wanted.exact {
                MOST_KERNELS
            } else {
                FEW_KERNELS
            },
            wanted,
            has_deferred: false,
            count: 0,
            replay: Replay::Kernel,
            is_paused: false,
            progress: FxHashMap::default(),
            holder: None,
            timed_pass: 0,
        };
        passes.profiler = Some(passes.take_profiler()?);
        Ok(passes)
    }

    fn take_profiler(&mut self) -> Result<Profiler> {
        let metrics: Vec<_> = self.set.metrics.iter().map(String::as_str).collect();
        let open = || Profiler::open(self.cupti, &self.chip, self.context, &metrics, self.room);
        self.profiler
            .take()
            .map_or_else(open, Ok)
            .inspect(|it| self.count = it.passes())
    }

    /// Gives the counters up until the next start.
    pub fn release(&mut self) {
        (self.profiler, self.holder) = (None, None);
    }

    /// How many passes the quantities take.
    pub fn count(&self) -> usize {
        self.count
    }

    fn start_pass(&mut self, profiler: &mut Profiler, site: Site) -> Result<()> {
        let memory = self.context.memory()?;
        // A single pass is never replayed.
        self.replay = if self.count == 1 {
            Replay::Kernel
        } else {
            self.wanted.policy.replay(memory)
        };
        profiler.set_replay(self.replay)?;
        self.holder
            .take_if(|holder| holder.site != site || self.replay == Replay::Kernel);
        if self.holder.is_some() {
            return self.begin(profiler);
        }
        if self.replay == Replay::Never {
            let progress = &*self.progress.entry(site).or_default();
            let wanted = |pass| match progress {
                Progress { in_a_row: true, .. } => pass == 0,
                // It may never run again, and its time matters most.
                Progress { seen, .. } if seen.is_empty() => pass == self.timed_pass,
                _ => !progress.taken.contains(&pass),
            };
            while !wanted(profiler.next_pass()) {
                profiler.skip_pass()?;
            }
            self.holder = progress.in_a_row.then(|| Holder::new(site, None));
        }
        profiler.clear()?;
        self.begin(profiler)
    }

    /// Without a replay, patched code counts nothing unless kernel records are paused. But a pause
    /// hides the kernel from PC sampling, so there is none where it is not needed.
    fn begin(&mut self, profiler: &mut Profiler) -> Result<()> {
        let is_hardware = self.holder.is_none() && profiler.next_pass() == self.timed_pass;
        self.is_paused = self.count == 1 || self.replay == Replay::Never && !is_hardware;
        if self.is_paused {
            self.tracer.record_kernels(false)?;
        }
        profiler.start()
    }

    fn resume_records(&mut self) -> Result<()> {
        match std::mem::take(&mut self.is_paused) {
            true => self.tracer.record_kernels(true),
            false => Ok(()),
        }
    }

    /// Gives the deferred quantities their 0, or else has them read from now on.
    fn settle_deferred(&mut self, site: Site, reading: &mut Reading) -> bool {
        let mut known = reading.values.clone();
        if self.replay == Replay::Never {
            let earlier = &mut self.progress.entry(site).or_default().values;
            known
                .iter_mut()
                .zip(&*earlier)
                .for_each(|(now, before)| *now = now.or(*before));
            earlier.clone_from(&known);
        }
        let deferred = self.wanted.quantities.iter().map(|it| it.is_deferred);
        let is_open = !self.has_deferred && deferred.clone().any(|it| it);
        match (self.wanted.needs_deferred)(&known).filter(|_| is_open) {
            Some(true) => {
                (self.set, self.has_deferred) =
                    (MetricSet::new(self.wanted.quantities.iter(), true), true);
                self.progress.clear();
                return true;
            }
            Some(false) => reading
                .values
                .iter_mut()
                .zip(deferred)
                .filter(|it| it.1)
                .for_each(|it| *it.0 = Some(0.0)),
            None => {}
        }
        false
    }

    fn stop_pass(
        &mut self,
        profiler: &mut Profiler,
        site: Site,
        launched: usize,
        clean: bool,
    ) -> Result<Taken> {
        let pass = profiler.next_pass();
        let kernels = profiler.stop()?;
        let mut taken = Taken {
            needs_more: None,
            kernels: kernels.len(),
            reading: None,
            complete: false,
            split: false,
        };
        let holder = self.holder.take();
        if (self.room + 1..=MOST_KERNELS).contains(&launched) {
            (self.room, taken.needs_more) = (MOST_KERNELS, Some(Obstacle::SeveralKernels));
            return Ok(taken);
        }
        let before = holder.as_ref().and_then(|holder| holder.kernels);
        if !clean || kernels.len() != launched || before.is_some_and(|before| before != launched) {
            taken.complete = true;
            return Ok(taken);
        }
        let mut reading = self.set.read(&kernels);
        taken.split = self.replay == Replay::Never && launched > 0;
        if taken.split && !self.is_paused && reading.nanoseconds.is_none() {
            // That was a patched pass after all, whose zeros are false.
            self.timed_pass = (pass + 1) % self.count;
            return Ok(taken);
        }
        taken.needs_more = self
            .settle_deferred(site, &mut reading)
            .then_some(Obstacle::TensorCores);
        taken.complete = !taken.split;
        if taken.needs_more.is_some() {
            taken.complete = false;
        } else if taken.split && holder.is_some() {
            if profiler.next_pass() != 0 {
                self.holder = Some(Holder::new(site, Some(launched)));
                return Ok(taken);
            }
            // The time is that of an earlier launch.
            (reading.nanoseconds, taken.complete) = (None, true);
        } else if taken.split {
            taken.complete = self.note_single_pass(site, pass, &reading);
        }
        taken.reading = Some(reading);
        Ok(taken)
    }

    /// Returns whether that completes the site's sample.
    fn note_single_pass(&mut self, site: Site, pass: usize, reading: &Reading) -> bool {
        if reading.nanoseconds.is_some() {
            self.timed_pass = pass;
        }
        let progress = self.progress.entry(site).or_default();
        progress.seen.resize(self.set.quantities(), false);
        progress
            .seen
            .iter_mut()
            .zip(&reading.values)
            .for_each(|(seen, value)| *seen |= value.is_some());
        progress.taken.push(pass);
        if progress.taken.len() < self.count {
            return false;
        }
        progress.taken.clear();
        progress.in_a_row = progress.seen.contains(&false);
        !progress.in_a_row
    }

    /// A site that is launched twice while the holder is not launched once takes the counters over:
    /// it will be done sooner, and the holder may never run again.
    pub fn admit(&mut self, site: Site) -> bool {
        match &mut self.holder {
            Some(holder) if holder.site != site && !holder.refused.contains(&site) => {
                holder.refused.push(site);
                false
            }
            _ => true,
        }
    }

    pub fn start(&mut self, site: Site) -> Result<()> {
        let mut profiler = self.take_profiler()?;
        self.start_pass(&mut profiler, site)
            .inspect_err(|_| drop(self.resume_records()))?;
        self.profiler = Some(profiler);
        Ok(())
    }

    pub fn stop(&mut self, site: Site, launched: usize, clean: bool) -> Result<Taken> {
        let mut profiler = self.take_profiler()?;
        let taken = self.stop_pass(&mut profiler, site, launched, clean);
        let taken = self.resume_records().and(taken)?;
        self.profiler = taken.needs_more.is_none().then_some(profiler);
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
