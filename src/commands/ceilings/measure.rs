//! Measures roofs and latencies with progress shown, one command at a time on a node, and caches them.

use std::fs::{File, TryLockError};
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use kroof_analysis::units::counted;
use kroof_ceilings::RoofCache;
use kroof_core::profile::{Cpu, CpuList, Gpu, Latencies, Placement, Roof};
use kroof_core::settings::{CACHE_DIR, Settings};

use crate::stderr::say;

/// Longer than any measurement takes.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Measures and caches the roofs of this node.
pub struct Meter {
    /// None if the user has no cache folder.
    pub cache: Option<RoofCache>,
}

impl Meter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            cache: settings.cache_dir().map(|folder| RoofCache::new(&folder)),
        }
    }

    /// Waits until no other command measures on this node, and keeps them out until the result is dropped.
    pub fn take_turn(&self) -> Option<File> {
        let lock = self.cache.as_ref()?.lock_file(&this_host()).ok()?;
        let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if is_taken() {
            say("waiting for another kroof to finish measuring on this node".into());
            let began = Instant::now();
            while is_taken() && began.elapsed() < LONGEST_WAIT {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        Some(lock)
    }

    pub fn measure_cpu(&self, cpu: &Cpu, placement: &Placement) -> Result<Vec<Roof>> {
        let threads = placement.busy_cpus();
        let bar = announce(&format!(
            "{} on {}",
            cpu.model,
            counted(threads.into(), "thread")
        ));
        let roofs =
            kroof_ceilings::measure(placement, |done| bar.set_position((done * 100.0) as u64));
        bar.finish_and_clear();
        let roofs = roofs?;
        self.keep(&roofs, |cache| cache.keep_cpu(cpu, placement, &roofs));
        Ok(roofs)
    }

    /// Too brief to announce.
    pub fn measure_latencies(&self, cpu: &Cpu, cpus: &CpuList) -> Result<Latencies> {
        let latencies = kroof_ceilings::measure_latencies(cpus)?;
        if let Some(cache) = &self.cache {
            // The roofs tell of a cache that cannot be written.
            let _ = cache.keep_latencies(cpu, &latencies);
        }
        Ok(latencies)
    }

    pub fn measure_gpu(&self, gpu: &Gpu) -> Result<Vec<Roof>> {
        let bar = announce(&gpu.model);
        let roofs = kroof_cuda::measure_roofs(gpu, &mut |_| bar.inc(13));
        bar.finish_and_clear();
        let roofs = roofs?;
        self.keep(&roofs, |cache| cache.keep_gpu(gpu, &roofs));
        Ok(roofs)
    }

    fn keep(&self, roofs: &[Roof], write: impl FnOnce(&RoofCache) -> io::Result<()>) {
        let setting = CACHE_DIR.name;
        if roofs.iter().any(|roof| roof.contended) {
            say("other work competed with the measurement, so the roofs may be too low and are not cached".into());
        } else if let Err(error) = self
            .cache
            .as_ref()
            .map_or(Err(io::Error::other("no home folder")), write)
        {
            say(format!(
                "the roofs are not cached ({error}); set {setting} to a folder that you can write"
            ));
        }
    }
}

/// This node's name, as profiles have it.
pub fn this_host() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname")
        .unwrap_or_default()
        .trim()
        .to_owned()
}

/// Says what is being measured, and on a terminal shows a bar.
fn announce(hardware: &str) -> ProgressBar {
    say(format!(
        "measuring the roofs of {hardware}, which takes a few seconds"
    ));
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}%");
    ProgressBar::new(100).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
