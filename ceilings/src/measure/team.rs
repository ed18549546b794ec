//! Pinned threads that run the trials in step.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use kroof_core::profile::CpuList;

use super::trials::{PIECE_BYTES, Trials, Work};
use crate::error::Error;
use crate::{load, sys};

/// No round of trials starts after this, once the memory is ready.
const DURATION: Duration = Duration::from_millis(3000);
const WARM_UP: Duration = Duration::from_millis(1);
const SHORT_TRIAL: Duration = Duration::from_millis(3);
const DRAM_TRIAL: Duration = Duration::from_millis(12);

pub(super) struct Outcome {
    /// For each trial, the rates of all threads together in each round, lowest first.
    pub rates: Vec<Vec<f64>>,
    /// Other work took turns on the threads' CPUs.
    pub interrupted: bool,
}

/// One thread's part in one trial.
struct Lap {
    start: Instant,
    end: Instant,
    work: u64,
}

struct Report {
    laps: Vec<Lap>,
    interrupted: bool,
}

pub(super) fn run(
    trials: &Trials,
    cpus: &CpuList,
    mut progress: impl FnMut(f64),
) -> Result<Outcome, Error> {
    let team = &Team {
        size: cpus.len(),
        ..Team::default()
    };
    let began = Instant::now();
    let reports = thread::scope(|scope| {
        let spawn = |(index, cpu)| {
            let work = move || {
                let _leaving = Leaving(team);
                work(team, trials, cpu, index == 0)
            };
            thread::Builder::new()
                .spawn_scoped(scope, work)
                .map_err(Error::Thread)
        };
        let workers: Result<Vec<_>, _> = cpus.iter().enumerate().map(spawn).collect();
        let workers = workers.inspect_err(|_| team.disbanded.store(true, SeqCst))?;
        while !team.disbanded.load(SeqCst) {
            progress((began.elapsed().div_duration_f64(DURATION) * 0.85).min(0.99));
            thread::sleep(Duration::from_millis(100));
        }
        let joined = workers.into_iter().map(|worker| worker.join());
        joined
            .map(|report| report.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Result<Vec<_>, _>>()
    })?;

    let mut rates = vec![Vec::new(); trials.all.len()];
    for (index, first) in reports[0].laps.iter().enumerate() {
        let laps = || reports.iter().map(|report| &report.laps[index]);
        let start = laps().map(|lap| lap.start).fold(first.start, Instant::min);
        let end = laps().map(|lap| lap.end).fold(first.end, Instant::max);
        let rate = laps().map(|lap| lap.work as f64).sum::<f64>() / (end - start).as_secs_f64();
        rates[index % trials.all.len()].push(rate);
    }
    for rounds in &mut rates {
        rounds.sort_by(f64::total_cmp);
    }
    let interrupted = reports.iter().any(|report| report.interrupted);
    Ok(Outcome { rates, interrupted })
}

fn work(team: &Team, trials: &Trials, cpu: u32, leads: bool) -> Result<Report, Error> {
    sys::pin(cpu).map_err(|_| Error::Pin(cpu))?;
    let mut pages = sys::Pages::touched(trials.bytes_per_thread)
        .map_err(|_| Error::Memory(trials.bytes_per_thread * team.size))?;
    let mut memory = Memory {
        data: pages.as_mut_slice(),
        next_piece: 0,
    };
    let mut laps = Vec::new();
    let mut going = team.meet();
    let (began, turns) = (Instant::now(), load::Turns::watch());
    'rounds: while going {
        for trial in &trials.all {
            // The caches must hold what this kernel leaves in them before the clock starts.
            let (warm_work, length) = match trial.work {
                Work::Arithmetic(_) => (0, SHORT_TRIAL),
                Work::Cache { bytes, .. } => (4 * bytes, SHORT_TRIAL),
                Work::Dram(_) => (2 * trials.cached_bytes_per_thread, DRAM_TRIAL),
            };
            memory.lap(&trial.work, WARM_UP, warm_work as u64);
            if !team.meet() {
                break 'rounds;
            }
            laps.push(memory.lap(&trial.work, length, 0));
        }
        if leads && began.elapsed() >= DURATION {
            team.finished.store(true, SeqCst);
        }
        going = team.meet() && !team.finished.load(SeqCst);
    }
    let interrupted = turns.were_lost();
    Ok(Report { laps, interrupted })
}

struct Memory<'a> {
    data: &'a mut [u8],
    /// Where DRAM trials go on, which is what has been unused for longest.
    next_piece: usize,
}

impl Memory<'_> {
    /// Repeats `work` for at least `length` and `least_work`.
    fn lap(&mut self, work: &Work, length: Duration, least_work: u64) -> Lap {
        let start = Instant::now();
        let mut lap = Lap {
            start,
            end: start,
            work: 0,
        };
        while lap.end - start < length || lap.work < least_work {
            lap.work += self.step(work);
            lap.end = Instant::now();
        }
        lap
    }

    /// Works for long enough to hide a reading of the clock, and returns the FLOPs or bytes.
    fn step(&mut self, work: &Work) -> u64 {
        match *work {
            Work::Arithmetic(kernel) => kernel.run(10_000),
            Work::Cache { kernel, bytes } => kernel.run(
                &mut self.data[..bytes],
                (8_usize << 20).div_ceil(bytes) as u64,
            ),
            Work::Dram(kernel) => {
                let start = self.next_piece;
                self.next_piece = (start + PIECE_BYTES) % self.data.len();
                kernel.run(&mut self.data[start..][..PIECE_BYTES], 1)
            }
        }
    }
}

/// A barrier that spins, so that all threads start a trial within microseconds.
#[derive(Default)]
struct Team {
    size: usize,
    arrivals: AtomicUsize,
    /// The round that is ending is the last.
    finished: AtomicBool,
    /// A thread has left, so nobody may wait for it.
    disbanded: AtomicBool,
}

impl Team {
    /// Waits for all threads; false if one has left.
    fn meet(&self) -> bool {
        let all_here = (self.arrivals.fetch_add(1, SeqCst) / self.size + 1) * self.size;
        while self.arrivals.load(SeqCst) < all_here && !self.disbanded.load(SeqCst) {
            std::hint::spin_loop();
        }
        self.arrivals.load(SeqCst) >= all_here
    }
}

/// Disbands the team however its thread ends.
struct Leaving<'a>(&'a Team);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.disbanded.store(true, SeqCst);
    }
}
