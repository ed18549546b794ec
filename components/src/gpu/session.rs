//! The one use of a GPU's tracer and counters that a vendor's components share, and those components.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kroof_core::component::{Backend, Component, Context, Probe, Report, Unavailable};
use kroof_core::gpu_activity::Listener;
use kroof_core::lock_soon;
use kroof_core::settings::{Form, Setting, Settings, TIME_EVERY_CALL};
use kroof_core::warnings::Warnings;
use kroof_process::{clocks, signals::without_signals, threads::within};

use super::attribution::Attribution;
use super::collector::Collector;
use super::launches::Launches;
use super::priority::Sampling;
use super::probe::GpuProbe;
use super::samples::Counted;
use super::times::{self, CountedTimes, Span};
use super::vendor::{Instruments, Runtime};

pub const KERNELS: Setting = Setting {
    name: "KROOF_GPU_KERNELS",
    form: Form::Flag,
    default: "off",
    help: "List the GPU kernels beneath each Kokkos kernel",
};

pub const SAMPLE_LAUNCHES: Setting = Setting {
    name: "KROOF_GPU_SAMPLE_LAUNCHES",
    form: Form::Flag,
    default: "off",
    help: "In a long loop of short, steady GPU kernels, time a sample of the launches and estimate the rest",
};

/// The longest wait, at the end, for the work that is still on the GPU.
const FINAL_WAIT: Duration = Duration::from_secs(10);
/// The longest wait for the tracer, whose locks a thread that a signal has stopped may hold.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

/// Puts what a component makes of the samples into the report.
pub type WriteCounts = Box<dyn Fn(&mut Report, &Counted) + Send + Sync>;

pub struct Session<R> {
    collector: Arc<OnceLock<Arc<Collector>>>,
    pub runtime: Arc<R>,
    launches: Arc<Launches>,
    /// When the last of the components had opened: their setup is no part of the run.
    started: AtomicU64,
    ended: OnceLock<u64>,
}

impl<R: Runtime> Session<R> {
    /// `trace` starts the tracer of the GPU with this `ordinal`.
    pub fn start(
        ordinal: u32,
        settings: &Settings,
        trace: impl FnOnce(Arc<dyn Listener>) -> Result<R, Unavailable>,
    ) -> Result<Self, Unavailable> {
        let attribution = Attribution::new(ordinal, settings.flag(&KERNELS));
        let launches = Arc::new(Launches::new(attribution));
        let runtime = Arc::new(without_signals(|| trace(Arc::clone(&launches) as _))?);
        let needs_each = settings.flag(&KERNELS) || settings.flag(&TIME_EVERY_CALL);
        if settings.flag(&SAMPLE_LAUNCHES) && !needs_each {
            launches.allow_pauses(Some(Arc::downgrade(&runtime) as _));
        }
        Ok(Self {
            collector: Arc::default(),
            runtime,
            launches,
            started: AtomicU64::new(clocks::monotonic()),
            ended: OnceLock::new(),
        })
    }

    /// Uses `instruments` from now on.
    pub fn count(
        &self,
        instruments: Box<dyn Instruments>,
        sampling: Sampling,
        settings: &Settings,
    ) {
        // The instruments pause the records for their own ends.
        self.launches.allow_pauses(None);
        let (runtime, launches) = (Arc::clone(&self.runtime), Arc::clone(&self.launches));
        let open = || {
            Arc::new(Collector::new(
                instruments,
                runtime,
                launches,
                sampling,
                settings,
            ))
        };
        let collector = Arc::downgrade(self.collector.get_or_init(open));
        self.launches.observer.get_or_init(|| collector);
    }

    /// Says that the setup lasted until now.
    pub fn restart_clock(&self) {
        self.started.store(clocks::monotonic(), Relaxed);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.get().is_some()
    }

    /// One of its components. The first to open `leads`: it has the probes and gives the times.
    pub fn component(
        self: Arc<Self>,
        run: &Context,
        leads: bool,
        counts: Option<WriteCounts>,
    ) -> Box<dyn Component> {
        Box::new(GpuComponent {
            session: self,
            leads,
            counts,
            warnings: Arc::clone(&run.warnings),
            lost_records: AtomicU64::new(0),
        })
    }

    fn stop(&self) {
        let runtime = Arc::clone(&self.runtime);
        if !self.launches.is_capturing() {
            within(c"kroof-gpu", FINAL_WAIT, move || runtime.synchronize());
        }
        self.ended.get_or_init(clocks::monotonic);
        let (runtime, collector) = (Arc::clone(&self.runtime), Arc::clone(&self.collector));
        within(c"kroof-gpu", FINAL_WAIT, move || {
            collector.get().inspect(|collector| collector.close());
            runtime.stop();
        });
    }

    fn report_times(&self, report: &mut Report) -> Option<()> {
        report.profile.hardware.gpu = Some(self.runtime.gpu());
        let is_last = report.profile.ended_by != "checkpoint";
        if !self.has_ended() {
            let runtime = Arc::clone(&self.runtime);
            within(c"kroof-gpu", FLUSH_WAIT, move || runtime.flush(is_last));
        }
        let (mut counted, mut counting) = (CountedTimes::default(), 0);
        if let Some(collector) = self.collector.get() {
            for (path, &seconds) in lock_soon(&collector.extra_seconds)?.iter() {
                match seconds < 0.0 {
                    true => report.refund_tool_time(path, -seconds),
                    false => report.charge_tool_time(path, seconds),
                }
            }
            let samples = lock_soon(&collector.samples)?;
            counted.extend(
                samples
                    .iter()
                    .map(|(&site, it)| (site, (it.schedule.launches(), it.times.clone()))),
            );
            counting = collector.counting.load(Relaxed);
        }
        let span = Span {
            start: self.started.load(Relaxed),
            end: (self.ended.get().copied()).or_else(|| is_last.then(clocks::monotonic)),
            counting,
        };
        let mut attribution = lock_soon(&self.launches.attribution)?;
        self.launches.post(&mut attribution);
        let Attribution { idle, busy, .. } = &mut *attribution;
        idle.settle(busy, span.end.unwrap_or(0));
        times::report(report, self.runtime.vendor(), &attribution, &counted, &span);
        times::charge_counting(report, &counted);
        Some(())
    }

    fn report_counts(&self, report: &mut Report, write: &WriteCounts) -> Option<()> {
        let collector = self.collector.get()?;
        let counted = Counted {
            vendor: self.runtime.vendor(),
            samples: &*lock_soon(&collector.samples)?,
            attribution: &*lock_soon(&self.launches.attribution)?,
        };
        write(report, &counted);
        if counted.samples.values().any(|kernel| kernel.split) {
            report.note(format!(
                "the {} passes of the counters were taken on different launches",
                collector.pass_count
            ));
        }
        for (refusal, what) in collector.refusals.iter().zip([
            "warps were not sampled",
            "accesses were not counted by instruction",
        ]) {
            refusal
                .get()
                .inspect(|why| report.note(format!("{what}: {why}")));
        }
        collector.failure.get().inspect(|why| report.fail(why));
        Some(())
    }
}

struct GpuComponent<R> {
    session: Arc<Session<R>>,
    leads: bool,
    counts: Option<WriteCounts>,
    warnings: Arc<Warnings>,
    lost_records: AtomicU64,
}

impl<R: Runtime> Component for GpuComponent<R> {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        let session = self.leads.then_some(&self.session)?;
        let (backend, launches) = (
            session.runtime.vendor().backend,
            Arc::clone(&session.launches),
        );
        let collector = Arc::clone(&session.collector);
        Some(Box::new(GpuProbe::new(backend, launches, collector)))
    }

    fn times(&self, backend: Backend) -> bool {
        self.leads && backend == self.session.runtime.vendor().backend
    }

    fn stop(&self) {
        if self.leads {
            self.session.stop();
        }
    }

    fn report(&self, report: &mut Report) {
        let mut written = Some(());
        if self.leads {
            report.note(self.session.runtime.describe());
            written = self.session.report_times(report);
            self.warn_of_lost_records(report);
        }
        if let Some(write) = &self.counts {
            written = written.and(self.session.report_counts(report, write));
        }
        if written.is_none() {
            report.fail(&Unavailable::new(
                "the program was stopped while it was updating the GPU's results",
                "run it again, and let it end by itself",
            ));
        }
    }
}

impl<R: Runtime> GpuComponent<R> {
    /// Counts the records that were lost since the last report.
    fn warn_of_lost_records(&self, report: &Report) {
        let lost = (report.profile.gpu.as_ref()).map_or(0, |gpu| gpu.dropped_records);
        let tracer = self.session.runtime.vendor().tracer;
        for _ in self.lost_records.fetch_max(lost, Relaxed)..lost {
            self.warnings.count("dropped_gpu_records", || {
                format!("{tracer} gave no time for some GPU work, which was dropped or had not finished; the times concerned are marked as estimates, and KROOF_FENCE=on gives a wall_time that needs no records")
            });
        }
    }
}
