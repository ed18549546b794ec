//! Counters for each kernel that runs between a start and a stop.

use std::ffi::CString;

use super::chip::{Chip, terminated};
use super::evaluator::Evaluator;
use super::library::Cupti;
use super::older_session::OlderSession;
use super::range_session::RangeSession;
use super::session::{Replay, Session};
use crate::{Context, Result, error};

/// CUPTI reports a lack of memory as an unknown error; with less than this free, that is the cause.
const NEEDED_BYTES: u64 = 256 << 20;

/// The GPU's counters, set up for one list of metrics. They shut PC sampling out.
pub struct Profiler {
    context: Context,
    /// None only while it is dropped.
    session: Option<Box<dyn Session>>,
    evaluator: Box<dyn Evaluator>,
    metrics: Vec<CString>,
    passes: usize,
    next_pass: usize,
    replay: Replay,
}

// SAFETY: CUPTI's objects may be used from any thread, one at a time, which `&mut self` ensures.
unsafe impl Send for Profiler {}

impl Profiler {
    /// Takes the counters of the context's GPU, until this is dropped. Between a start and its stop
    /// there is room for so many `kernels`, and further ones are silently left out.
    pub fn open(
        cupti: &'static Cupti,
        chip: &Chip,
        context: Context,
        metrics: &[&str],
        kernels: usize,
    ) -> Result<Self> {
        let (mut evaluator, metrics) = (chip.evaluator()?, terminated(metrics));
        let configuration = evaluator.configure(&metrics)?;
        let passes = configuration.passes;
        let session = in_context(context, || -> Result<Box<dyn Session>> {
            Ok(match &cupti.range {
                Some(api) => Box::new(RangeSession::open(
                    cupti,
                    api,
                    context,
                    &metrics,
                    configuration.image,
                    kernels,
                )?),
                None => Box::new(OlderSession::open(cupti, context, configuration, kernels)?),
            })
        })?;
        let mut profiler = Self {
            context,
            session: Some(session),
            evaluator,
            metrics,
            passes,
            next_pass: 0,
            replay: Replay::Kernel,
        };
        profiler.clear()?;
        profiler.with(|it| it.configure(Replay::Kernel))?;
        // Only a start finds out whether the counters can be had, and the first one is slow.
        profiler.skip_pass()?;
        Ok(profiler)
    }

    fn with(&mut self, work: impl FnOnce(&mut dyn Session) -> Result<()>) -> Result<()> {
        in_context(self.context, || match &mut self.session {
            Some(session) => work(session.as_mut()),
            None => Ok(()),
        })
    }

    /// How many passes the metrics take.
    pub fn passes(&self) -> usize {
        self.passes
    }

    /// The pass that the next start takes under [`Replay::Never`].
    pub fn next_pass(&self) -> usize {
        self.next_pass
    }

    /// Changes how passes are taken, from the next start on.
    pub fn set_replay(&mut self, replay: Replay) -> Result<()> {
        if replay == self.replay {
            return Ok(());
        }
        while self.next_pass != 0 {
            self.skip_pass()?;
        }
        self.replay = replay;
        self.with(|it| it.configure(replay))
    }

    /// Forgets what was counted. Without this, ranges pile up until new ones are silently lost.
    pub fn clear(&mut self) -> Result<()> {
        self.with(|it| it.clear())
    }

    /// Counts every kernel of the context from now on. A graph must not be launched meanwhile: its
    /// replay changes its results.
    pub fn start(&mut self) -> Result<()> {
        self.with(|it| it.start())
    }

    /// Stops counting, and returns the metrics of each kernel since the last [`Profiler::clear`].
    /// A metric is NaN until every pass that it needs has run, with no clearing in between.
    pub fn stop(&mut self) -> Result<Vec<Vec<f64>>> {
        if self.replay == Replay::Never {
            self.next_pass = (self.next_pass + 1) % self.passes;
        }
        in_context(self.context, || match &mut self.session {
            Some(session) => self.evaluator.evaluate(&self.metrics, session.stop()?),
            None => Ok(Vec::new()),
        })
    }

    /// Takes a pass with no kernel in it.
    pub fn skip_pass(&mut self) -> Result<()> {
        self.start()?;
        self.stop().map(drop)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let session = self.session.take();
        drop(self.context.with_current(|| {
            drop(session);
            Ok(())
        }));
    }
}

fn in_context<T>(context: Context, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    context
        .with_current(calls)
        .map_err(|error| match context.memory() {
            Ok(memory) if memory.free < NEEDED_BYTES => error::out_of_memory(),
            _ => error,
        })
}
