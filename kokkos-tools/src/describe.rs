//! Everything in a profile but its measurements: what ran, where and when.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use kroof_ceilings::RoofCache;
use kroof_core::component::{Backend, Context};
use kroof_core::lock;
use kroof_core::profile::{Profile, Warning};

use crate::sys::loader::Library;
use crate::sys::process;

/// Further keys of `declare_metadata` are dropped, and longer values cut.
const MAX_DECLARED: usize = 4096;
const MAX_DECLARED_BYTES: usize = 16 << 10;

/// Events that came while their thread was inside another.
pub static LOST_EVENTS: AtomicU64 = AtomicU64::new(0);
pub static EVENTS_OUTSIDE_RUN: AtomicU64 = AtomicU64::new(0);
/// Whether the program begins and ends the sessions, so that the time before one is no part of its run.
pub static STANDS_BY: AtomicBool = AtomicBool::new(false);

pub struct Description {
    pub command: Vec<String>,
    pub pid: u32,
    started: f64,
    seconds_before: Option<f64>,
    initialisation: u32,
    threads: Mutex<Threads>,
    declared: Mutex<Declared>,
}

/// The keys and values of `declare_metadata`.
pub type Declared = BTreeMap<String, String>;

#[derive(Clone, Copy)]
struct Threads {
    openmp: Option<u32>,
    /// The process's threads at the start, when those of Kokkos's own pool already exist.
    at_start: Option<u32>,
}

impl Threads {
    fn of(kokkos: Library) -> Self {
        let variable = |name| {
            std::env::var(name)
                .ok()?
                .split(',')
                .next()?
                .trim()
                .parse()
                .ok()
        };
        let pool = variable("KOKKOS_NUM_THREADS");
        Self {
            openmp: kokkos
                .openmp_threads()
                .or_else(|| Library::program().openmp_threads())
                .or(pool)
                .or(variable("OMP_NUM_THREADS")),
            at_start: pool.or_else(kroof_process::threads::count),
        }
    }
}

impl Description {
    /// On the thread that initialises `kokkos`.
    pub fn new(kokkos: Library, initialisation: u32) -> Self {
        let is_first = initialisation == 0 && !STANDS_BY.load(Relaxed);
        Self {
            command: process::command_line(),
            pid: std::process::id(),
            started: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            seconds_before: kroof_process::clocks::process_age().filter(|_| is_first),
            initialisation,
            threads: Mutex::new(Threads::of(kokkos)),
            declared: Mutex::default(),
        }
    }

    /// For a `kokkos` that is initialised after the session began.
    pub fn count_threads(&self, kokkos: Library) {
        *lock(&self.threads) = Threads::of(kokkos);
    }

    /// The program's file name.
    pub fn program(&self) -> &str {
        self.command
            .first()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or("program")
    }

    pub fn declare(&self, key: &str, value: &str) {
        let cut = |text: &str| text.chars().take(MAX_DECLARED_BYTES).collect();
        let mut declared = lock(&self.declared);
        if declared.len() < MAX_DECLARED || declared.contains_key(key) {
            declared.insert(cut(key), cut(value));
        }
    }

    /// Takes over what Kokkos told the run that this one replaces.
    pub fn inherit(&self, declared: Declared) {
        *lock(&self.declared) = declared;
    }

    pub fn declared(&self) -> Declared {
        kroof_core::lock_soon(&self.declared).map_or_else(Declared::new, |it| it.clone())
    }

    /// Whether the program had more than one thread at the start.
    pub fn began_with_threads(&self) -> bool {
        lock(&self.threads).at_start > Some(1)
    }

    /// Fills in the metadata and the hardware, for the components to add to.
    pub fn fill(&self, profile: &mut Profile, context: &Context) {
        let Context { job, settings, .. } = context;
        let metadata = &mut profile.metadata;
        let ran = |backend: Backend| metadata.timing.contains_key(backend.as_str());
        let Threads { openmp, at_start } = *lock(&self.threads);
        let threads = [
            (Backend::OpenMp, openmp.or(at_start)),
            (Backend::Threads, at_start),
            (Backend::Hpx, at_start),
            (Backend::Serial, Some(1)),
        ];
        metadata.threads = threads
            .into_iter()
            .find(|entry| ran(entry.0))
            .and_then(|entry| entry.1);
        metadata.run.clone_from(&job.run);
        metadata.rank = Some(job.rank.unwrap_or(0));
        (metadata.ranks, metadata.local_rank, metadata.local_ranks) =
            (job.ranks, job.local_rank, job.local_ranks);
        metadata.command.clone_from(&self.command);
        metadata.host = process::host_name();
        (metadata.pid, metadata.forked_from) = (self.pid, job.forked_from);
        (metadata.initialisation, metadata.started) = (self.initialisation, self.started);
        metadata.seconds_before = self.seconds_before;
        metadata.kroof_version = env!("CARGO_PKG_VERSION").into();
        metadata.settings.clone_from(settings.given());
        metadata.declared.clone_from(&lock(&self.declared));
        metadata.kokkos_version = metadata.declared.get("Kokkos Version").cloned();
        profile.hardware = kroof_ceilings::hardware(metadata.threads.unwrap_or(1));
    }

    /// Adds what depends on the components' reports, and the library's own warnings.
    pub fn complete(&self, profile: &mut Profile, context: &Context) {
        if let Some(cache) = context.settings.cache_dir() {
            profile.roofs = kroof_ceilings::cached_roofs(
                &profile.hardware,
                context.job.local_ranks.unwrap_or(1),
                &cache,
            );
            profile.latencies = RoofCache::new(&cache).latencies(&profile.hardware.cpu);
        }
        let oddities = [
            (
                &EVENTS_OUTSIDE_RUN,
                "event_outside_run",
                "kernels or regions came while Kokkos was not initialised, and were ignored",
            ),
            (
                &LOST_EVENTS,
                "event_lost",
                "events came from inside another on the same thread, as from a signal handler, and were ignored",
            ),
        ];
        for (count, code, message) in oddities
            .into_iter()
            .filter(|oddity| oddity.0.load(Relaxed) > 0)
        {
            profile.warnings.push(Warning {
                code: code.into(),
                count: count.load(Relaxed),
                message: message.into(),
            });
        }
    }
}
