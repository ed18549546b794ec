//! Opens the three components on one session: CUPTI serves one subscriber and one set of counters.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use kroof_core::component::{self, Backend, Opened, Unavailable};
use kroof_core::lock;
use kroof_core::profile::{Gpu, Source};
use kroof_core::settings::{ROOFLINE_EXACT, Settings};
use kroof_cuda::cupti::{Chip, Cupti, Tracer};
use kroof_cuda::{Context, Driver, Result};
use kroof_process::signals::without_signals;

use super::bench::Bench;
use super::metrics::Request;
use super::passes::{MOST_KERNELS, Passes, Policy, Wanted};
use super::roofline::Roofline;
use super::settings::*;
use crate::gpu::priority::Sampling;
use crate::gpu::session::{Session, WriteCounts};
use crate::gpu::vendor::{Runtime, Vendor};

static NVIDIA: Vendor = Vendor {
    backend: Backend::Cuda,
    source: Source::Cupti,
    tracer: "CUPTI",
    profiler: "Nsight Compute",
    budget_setting: MINOR.name,
    replay_setting: REPLAY.name,
    most_kernels: MOST_KERNELS,
};

pub struct Cuda {
    context: Context,
    gpu: Gpu,
    cupti: &'static Cupti,
    tracer: Arc<Tracer>,
    counting: OnceLock<Result<Counting>>,
}

impl Runtime for Cuda {
    fn vendor(&self) -> &'static Vendor {
        &NVIDIA
    }

    fn gpu(&self) -> Gpu {
        self.gpu.clone()
    }

    fn ordinal(&self) -> u32 {
        self.context.ordinal()
    }

    fn is_current(&self) -> bool {
        self.context.is_current()
    }

    fn describe(&self) -> String {
        self.cupti.describe()
    }

    fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
    }

    fn record_kernels(&self, on: bool) -> Result<()> {
        self.tracer.record_kernels(on)
    }

    fn flush(&self, force: bool) -> Result<()> {
        self.tracer.flush(force)
    }

    fn stop(&self) {
        self.tracer.stop();
    }
}

/// What `cupti_metrics` and `gpu_roofline` want of the counters; nothing if one was not chosen.
#[derive(Clone)]
pub struct Counting {
    pub request: Result<Request>,
    pub roofline: Result<Roofline>,
    pub passes: usize,
}

pub fn start(context: Context, settings: &Settings) -> Result<Session<Cuda>> {
    let gpu = context.gpu()?;
    let counts = settings.chooses(METRICS_NAME) || settings.chooses(ROOFLINE_NAME);
    let cupti = load_cupti(&gpu, settings, counts)?;
    Session::start(context.ordinal(), settings, |listener| {
        Ok(Cuda {
            context,
            gpu,
            cupti,
            tracer: Arc::new(Tracer::start(cupti, listener)?),
            counting: OnceLock::new(),
        })
    })
}

/// A CUPTI that is older than the driver gives times and no counts, so counting prefers the newest,
/// unless the GPU is one that CUDA 13 has dropped.
pub fn load_cupti(gpu: &Gpu, settings: &Settings, counts: bool) -> Result<&'static Cupti> {
    let is_current = (gpu.compute_capability.parse()).is_ok_and(|version: f64| version >= 7.5);
    let chosen = settings.path(&LIBRARY);
    Cupti::load(Driver::load()?, chosen.as_deref(), counts && is_current)
}

/// Takes the counters for the user's metrics, the roofline or both, in that order.
pub fn count(
    session: &Session<Cuda>,
    settings: &Settings,
    [metrics, roofline]: [bool; 2],
) -> Result<Counting> {
    let cuda = &session.runtime;
    let chip = Chip::of_gpu(cuda.cupti, cuda.ordinal())?;
    let request = metrics.then(|| Request::resolve(settings, &chip));
    let roofline = roofline.then(|| Roofline::on(&chip, settings.text(&FP16)));
    let mut counting = Counting {
        request: request.unwrap_or(Ok(Request::default())),
        roofline: roofline.unwrap_or(Ok(Roofline::default())),
        passes: 0,
    };
    let quantities: Vec<_> = (counting.request.iter().flat_map(|request| &request.known))
        .chain(counting.roofline.iter().flat_map(|of| &of.quantities))
        .collect();
    if !quantities.is_empty() {
        let exact = settings.flag(&ROOFLINE_EXACT) || settings.flag(&EXACT);
        let policy = Policy::of(settings.text(&REPLAY), exact);
        let of_roofline = counting.roofline.clone().unwrap_or_default();
        let (first, inspects) = (
            quantities.len() - of_roofline.quantities.len(),
            !of_roofline.quantities.is_empty(),
        );
        let wanted = Wanted {
            quantities: quantities.iter().copied().cloned().collect(),
            needs_deferred: Box::new(move |values| of_roofline.uses_tensor_cores(&values[first..])),
            policy,
            exact,
        };
        let passes = Passes::open(
            cuda.cupti,
            chip,
            cuda.context,
            Arc::clone(&cuda.tracer),
            wanted,
        )?;
        let sampling = Sampling {
            inspects,
            is_brief: settings.flag(&BRIEF),
            minor_seconds: settings.number(&MINOR).unwrap_or_default(),
            exact,
            share: settings.number(&BUDGET).unwrap_or_default() / 100.0,
            watched: (0..quantities.len())
                .filter(|&index| quantities[index].repeats())
                .collect(),
        };
        counting.passes = passes.count();
        let bench = Bench::new(cuda.cupti, cuda.context, Arc::clone(&cuda.tracer), passes);
        session.count(Box::new(bench), sampling, settings);
    }
    Ok(counting)
}

pub fn open_activity(run: &component::Context) -> Opened {
    open(run, |_| Ok(None))
}

pub fn open_metrics(run: &component::Context) -> Opened {
    open(run, |session| {
        let request = counting(session, &run.settings)?.request?;
        request.check(&run.warnings)?;
        Ok(Some(Box::new(move |report, counted| {
            request.report(report, counted)
        })))
    })
}

pub fn open_roofline(run: &component::Context) -> Opened {
    open(run, |session| {
        let counting = counting(session, &run.settings)?;
        let first = counting.request.map_or(0, |request| request.known.len());
        let roofline = counting.roofline?;
        Ok(Some(Box::new(move |report, counted| {
            roofline.report(report, counted, first)
        })))
    })
}

fn open(
    run: &component::Context,
    counts: impl FnOnce(&Session<Cuda>) -> Result<Option<WriteCounts>>,
) -> Opened {
    static CURRENT: Mutex<Weak<Session<Cuda>>> = Mutex::new(Weak::new());
    let mut current = lock(&CURRENT);
    let running = current.upgrade().filter(|session| !session.has_ended());
    let leads = running.is_none();
    let session = match running {
        Some(session) => session,
        None => Arc::new(start(context_of_program()?, &run.settings)?),
    };
    *current = Arc::downgrade(&session);
    let counts = counts(&session)?;
    Ok(session.component(run, leads, counts))
}

/// The first component that counts sets the counters up for both.
fn counting(session: &Session<Cuda>, settings: &Settings) -> Result<Counting> {
    let wanted = [METRICS_NAME, ROOFLINE_NAME].map(|name| settings.chooses(name));
    let set_up = || without_signals(|| count(session, settings, wanted));
    let counting = session.runtime.counting.get_or_init(set_up).clone();
    session.restart_clock();
    counting
}

fn context_of_program() -> Result<Context> {
    Driver::context_of_program().ok_or_else(|| match Driver::load() {
        Err(no_driver) => no_driver,
        Ok(_) => Unavailable::new(
            "this program's Kokkos does not use CUDA",
            "build Kokkos with Kokkos_ENABLE_CUDA=ON",
        ),
    })
}
