//! The one use of CUPTI that the three components share, and the components themselves.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use kroof_core::component::{
    self, Backend, Call, Component, End, Opened, PerPath, Probe, Report, Timing, Unavailable,
};
use kroof_core::lock;
use kroof_core::profile::{Gpu, Kind};
use kroof_core::settings::Settings;
use kroof_core::warnings::Warnings;
use kroof_cuda::cupti::{Chip, Cupti, Tracer};
use kroof_cuda::{Context, Driver};
use kroof_process::{clocks, signals::without_signals, threads::within};

use super::collector::{Collector, Ticket};
use super::launches::{Launches, SCOPE, Scope};
use super::ledger::Ledger;
use super::metrics::Request;
use super::roofline::Roofline;
use super::times::{self, Span};
use super::{FP16, KERNELS, LIBRARY, METRICS, ROOFLINE, lock_soon};

/// The longest wait, at the end, for the work that is still on the card.
const FINAL_WAIT: Duration = Duration::from_secs(10);
/// The longest wait for CUPTI, whose locks a thread that a signal has stopped may hold.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

/// Which component is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Activity,
    Metrics,
    Roofline,
}

/// The counters, and what `cupti_metrics` and `gpu_roofline` want of them.
pub struct Counting {
    pub request: Option<Result<Request, Unavailable>>,
    pub roofline: Option<Result<Roofline, Unavailable>>,
    /// None if neither has anything to count.
    pub collector: Option<Collector>,
}

pub struct Session {
    context: Context,
    card: Gpu,
    pub cupti: &'static Cupti,
    tracer: Arc<Tracer>,
    launches: Arc<Launches>,
    /// When the last of the components had opened: their setup is no part of the run.
    started: AtomicU64,
    ended: OnceLock<u64>,
    counting: OnceLock<Result<Counting, Unavailable>>,
}

impl Session {
    pub fn start(context: Context, settings: &Settings) -> Result<Self, Unavailable> {
        let card = context.card()?;
        let counts = [METRICS.name, ROOFLINE.name]
            .iter()
            .any(|name| settings.chooses(name));
        let cupti = load_cupti(&card, settings, counts)?;
        let launches = Arc::new(Launches::new(Ledger::new(
            context.ordinal(),
            settings.flag(&KERNELS),
        )));
        let tracer = Arc::new(without_signals(|| {
            Tracer::start(cupti, Arc::clone(&launches) as _)
        })?);
        Ok(Self {
            context,
            card,
            cupti,
            tracer,
            launches,
            started: AtomicU64::new(clocks::monotonic()),
            ended: OnceLock::new(),
            counting: OnceLock::new(),
        })
    }

    /// Takes the counters for the user's metrics, the roofline or both.
    pub fn count(
        &self,
        settings: &Settings,
        metrics: bool,
        roofline: bool,
    ) -> Result<Counting, Unavailable> {
        let chip = Chip::of_gpu(self.cupti, self.context.ordinal())?;
        let request = metrics.then(|| Request::resolve(settings, &chip));
        let roofline = roofline.then(|| Roofline::on(&chip, settings.text(&FP16)));
        let quantities: Vec<_> = (request.iter().flatten().flat_map(|request| &request.known))
            .chain(
                roofline
                    .iter()
                    .flatten()
                    .flat_map(|roofline| &roofline.quantities),
            )
            .collect();
        let card = (
            self.context,
            Arc::clone(&self.tracer),
            Arc::clone(&self.launches),
        );
        let open = || Collector::open(&chip, card, settings, &quantities);
        let collector = (!quantities.is_empty()).then(open).transpose()?;
        Ok(Counting {
            request,
            roofline,
            collector,
        })
    }

    fn counting(&self) -> Option<&Counting> {
        self.counting.get()?.as_ref().ok()
    }

    fn collector(&self) -> Option<&Collector> {
        self.counting()?.collector.as_ref()
    }

    fn stop(self: &Arc<Self>) {
        let (context, session) = (self.context, Arc::clone(self));
        if !self.launches.is_capturing() {
            within(c"kroof-cuda", FINAL_WAIT, move || context.synchronize());
        }
        self.ended.get_or_init(clocks::monotonic);
        within(c"kroof-cuda", FINAL_WAIT, move || {
            session.collector().inspect(|collector| collector.close());
            session.tracer.stop();
        });
    }

    fn report_times(&self, report: &mut Report) -> Option<()> {
        report.profile.hardware.gpu = Some(self.card.clone());
        let is_last = report.profile.ended_by != "checkpoint";
        if self.ended.get().is_none() {
            let tracer = Arc::clone(&self.tracer);
            within(c"kroof-cuda", FLUSH_WAIT, move || tracer.flush(is_last));
        }
        let mut counted = PerPath::default();
        if let Some(collector) = self.collector() {
            for (path, &seconds) in lock_soon(&collector.waits)?.iter() {
                report.refund_tool_time(path, seconds);
            }
            for (path, tally) in lock_soon(&collector.tallies)?.iter() {
                tally
                    .times
                    .as_ref()
                    .map(|times| counted.get_or(path, || times.clone()));
            }
        }
        let span = Span {
            start: self.started.load(Relaxed),
            end: self
                .ended
                .get()
                .copied()
                .or_else(|| is_last.then(clocks::monotonic)),
            counting: self
                .collector()
                .map_or(0, |collector| collector.counting.load(Relaxed)),
        };
        let mut ledger = lock_soon(&self.launches.ledger)?;
        self.launches.post(&mut ledger);
        times::report(report, &ledger, &counted, &span);
        Some(())
    }

    fn report_counts(&self, report: &mut Report, role: Role) -> Option<()> {
        let (counting, collector) = (self.counting()?, self.collector()?);
        let tallies = lock_soon(&collector.tallies)?;
        let request = counting.request.iter().flatten().next();
        let ledger = lock_soon(&self.launches.ledger)?;
        match role {
            Role::Metrics => request?.report(report, &tallies, &ledger),
            _ => {
                let roofline = counting.roofline.iter().flatten().next()?;
                roofline.report(
                    report,
                    &tallies,
                    request.map_or(0, |request| request.known.len()),
                    &ledger,
                );
            }
        }
        if tallies.iter().any(|(_, tally)| tally.split) {
            report.note(format!(
                "the {} passes of the counters were taken on different launches",
                collector.pass_count
            ));
        }
        collector.failure.get().inspect(|why| report.fail(why));
        Some(())
    }
}

/// A CUPTI that is older than the driver gives times and no counts, so counting prefers the newest,
/// unless the card is one that CUDA 13 has dropped.
pub fn load_cupti(
    card: &Gpu,
    settings: &Settings,
    counts: bool,
) -> Result<&'static Cupti, Unavailable> {
    let newest_first = counts
        && card
            .compute_capability
            .parse()
            .is_ok_and(|capability: f64| capability >= 7.5);
    Ok(Cupti::load(
        Driver::load()?,
        settings.path(&LIBRARY).as_deref(),
        newest_first,
    )?)
}

/// Opens one of the three components.
pub fn open(role: Role, run: &component::Context) -> Opened {
    static CURRENT: Mutex<Weak<Session>> = Mutex::new(Weak::new());
    let mut current = lock(&CURRENT);
    let running = current
        .upgrade()
        .filter(|session| session.ended.get().is_none());
    let leads = running.is_none();
    let session = match running {
        Some(session) => session,
        None => Arc::new(Session::start(context_of_program()?, &run.settings)?),
    };
    *current = Arc::downgrade(&session);
    if role != Role::Activity {
        let wanted = [METRICS.name, ROOFLINE.name].map(|name| run.settings.chooses(name));
        let count = || without_signals(|| session.count(&run.settings, wanted[0], wanted[1]));
        let counting = session.counting.get_or_init(count);
        session.started.store(clocks::monotonic(), Relaxed);
        let counting = counting.as_ref().map_err(Clone::clone)?;
        match (role, &counting.request, &counting.roofline) {
            (Role::Metrics, Some(Err(why)), _) | (Role::Roofline, _, Some(Err(why))) => {
                return Err(why.clone());
            }
            (Role::Metrics, Some(Ok(request)), _) => {
                // The first becomes the component's own reason if none is left.
                for (_, why) in request
                    .unknown
                    .iter()
                    .skip(usize::from(request.known.is_empty()))
                {
                    run.warnings.add("unknown_metric", why.to_string());
                }
                request.usable()?;
            }
            _ => {}
        }
    }
    Ok(Box::new(GpuComponent {
        session,
        role,
        leads,
        warnings: Arc::clone(&run.warnings),
        lost_records: AtomicU64::new(0),
    }))
}

fn context_of_program() -> Result<Context, Unavailable> {
    Driver::context_of_program().ok_or_else(|| match Driver::load() {
        Err(no_driver) => no_driver.into(),
        Ok(_) => Unavailable::new(
            "this program's Kokkos does not use CUDA",
            "build Kokkos with Kokkos_ENABLE_CUDA=ON",
        ),
    })
}

struct GpuComponent {
    session: Arc<Session>,
    role: Role,
    /// The first to open has the probes and gives the times, which the others need.
    leads: bool,
    warnings: Arc<Warnings>,
    lost_records: AtomicU64,
}

impl Component for GpuComponent {
    fn probe(&self) -> Option<Box<dyn Probe>> {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        self.leads.then(|| {
            Box::new(GpuProbe {
                session: Arc::clone(&self.session),
                thread: THREADS.fetch_add(1, Relaxed),
                outer: Vec::new(),
                ticket: None,
            }) as _
        })
    }

    fn times(&self, backend: Backend) -> bool {
        self.leads && backend == Backend::Cuda
    }

    fn stop(&self) {
        if self.leads {
            self.session.stop();
        }
    }

    fn report(&self, report: &mut Report) {
        let mut written = Some(());
        if self.leads {
            report.note(self.session.cupti.describe());
            written = self.session.report_times(report);
            self.warn_of_lost_records(report);
        }
        if self.role != Role::Activity {
            written = written.and(self.session.report_counts(report, self.role));
        }
        if written.is_none() {
            let reason = "the program was stopped while it was updating the GPU's results";
            report.fail(&Unavailable::new(
                reason,
                "run it again, and let it end by itself",
            ));
        }
    }
}

impl GpuComponent {
    /// Counts the records that were lost since the last report.
    fn warn_of_lost_records(&self, report: &Report) {
        let lost = report
            .profile
            .gpu
            .as_ref()
            .map_or(0, |gpu| gpu.dropped_records);
        for _ in self.lost_records.fetch_max(lost, Relaxed)..lost {
            self.warnings.count("dropped_gpu_records", || {
                "CUPTI gave no time for some GPU work, which was dropped or had not finished; the times concerned are marked as estimates, and KROOF_FENCE=on gives a wall_time that needs no records".into()
            });
        }
    }
}

struct GpuProbe {
    session: Arc<Session>,
    thread: u32,
    /// The scopes around the current one.
    outer: Vec<Scope>,
    /// The outermost open CUDA kernel, and its depth.
    ticket: Option<(usize, Ticket)>,
}

impl Probe for GpuProbe {
    fn enter(&mut self, call: &Call) -> Timing {
        let launches = &self.session.launches;
        let is_cuda = call.space.backend == Backend::Cuda && call.kind.is_kernel();
        let owns_work = is_cuda || call.kind == Kind::DeepCopy;
        let mut counted = false;
        if let Some(collector) = self
            .session
            .collector()
            .filter(|_| is_cuda && self.ticket.is_none())
        {
            let ticket = collector.begin(call);
            counted = ticket.is_counted();
            self.ticket = Some((self.outer.len(), ticket));
        }
        let scope = Scope {
            session: launches.session,
            thread: self.thread,
            path: call.path,
            owns_work,
            counted,
            ..Scope::OUTSIDE
        };
        self.outer.push(SCOPE.replace(scope));
        if counted {
            Timing::Disturbed
        } else {
            Timing::Native
        }
    }

    fn exit(&mut self, end: &End) {
        let Some(outer) = self.outer.pop() else {
            return;
        };
        let scope = SCOPE.replace(outer);
        if let Some((_, ticket)) = self.ticket.take_if(|open| open.0 == self.outer.len()) {
            self.session
                .collector()
                .inspect(|collector| collector.end(ticket, (!end.abandoned).then_some(scope)));
        }
    }
}

impl Drop for GpuProbe {
    fn drop(&mut self) {
        if let Some(((_, ticket), collector)) = self.ticket.take().zip(self.session.collector()) {
            collector.end(ticket, None);
        }
    }
}
