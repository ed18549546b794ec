//! Shares the GPU between the counters and PC sampling, which shut each other out.
//!
//! A change from one to the other takes some tenths of a second, so kernels wait for each other.

use std::sync::Arc;

use kroof_core::gpu_activity::CodeCounts;
use kroof_cuda::cupti::{AccessMeter, Cupti, PcSampler, Tracer};
use kroof_cuda::{Context, Result};

use super::passes::Passes;
use crate::gpu::vendor::{Instruments, Means, Site, Taken};

/// A sample every 2^11 cycles of each multiprocessor, for kernels of up to so many seconds.
const DENSEST: (u32, f64) = (11, 2e-3);
const SPARSEST: u32 = 24;

pub struct Bench {
    cupti: &'static Cupti,
    context: Context,
    tracer: Arc<Tracer>,
    passes: Passes,
    sampler: Option<PcSampler>,
    meter: Option<AccessMeter>,
    /// The last site that was served, and those that were turned away since.
    waiting: Vec<Site>,
}

impl Bench {
    pub fn new(
        cupti: &'static Cupti,
        context: Context,
        tracer: Arc<Tracer>,
        passes: Passes,
    ) -> Self {
        Self {
            cupti,
            context,
            tracer,
            passes,
            sampler: None,
            meter: None,
            waiting: Vec::new(),
        }
    }

    fn start_sampling(&mut self, longest: f64) -> Result<()> {
        self.passes.release();
        let period = (DENSEST.0 + (longest / DENSEST.1).max(1.0).log2() as u32).min(SPARSEST);
        let mut sampler = self
            .sampler
            .take()
            .map_or_else(|| PcSampler::open(self.cupti, self.context, period), Ok)?;
        sampler.start()?;
        self.sampler = Some(sampler);
        Ok(())
    }

    fn start_metering(&mut self) -> Result<()> {
        let meter = match &mut self.meter {
            Some(meter) => meter,
            none => none.insert(AccessMeter::open(
                self.cupti,
                &self.passes.chip,
                self.context,
            )?),
        };
        let started = self
            .tracer
            .record_kernels(false)
            .and_then(|()| meter.start());
        started.inspect_err(|_| drop(self.tracer.record_kernels(true)))
    }
}

impl Instruments for Bench {
    fn passes(&self) -> usize {
        self.passes.count()
    }

    /// It changes over once a site comes again while nobody else had a use for the present means.
    fn admit(&mut self, site: Site, means: Means, is_urgent: bool) -> bool {
        let is_ready = (means == Means::Stalls) == self.sampler.is_some();
        if !(is_ready || is_urgent || self.waiting.contains(&site)) {
            self.waiting.push(site);
            return false;
        }
        self.waiting = vec![site];
        means != Means::Counters || self.passes.admit(site)
    }

    fn start(&mut self, site: Site, means: Means, longest: f64) -> Result<()> {
        self.sampler.take_if(|_| means != Means::Stalls);
        match means {
            Means::Stalls => self.start_sampling(longest),
            Means::Accesses => self.start_metering(),
            _ => self.passes.start(site),
        }
    }

    fn stop_count(&mut self, site: Site, launched: usize, clean: bool) -> Result<Taken> {
        let taken = self.passes.stop(site, launched, clean)?;
        // A counted kernel's record never gets its time, and would hold back all that follow.
        self.tracer.flush(true).map(|()| taken)
    }

    fn stop_look(&mut self, means: Means) -> Result<CodeCounts> {
        match (means, &mut self.sampler, &mut self.meter) {
            (Means::Stalls, Some(sampler), _) => sampler.stop(),
            (_, _, Some(meter)) => {
                let counts = meter.stop();
                self.tracer.record_kernels(true).and(counts)
            }
            _ => Ok(CodeCounts::default()),
        }
    }
}
