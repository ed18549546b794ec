//! Times atomic updates of a line that another core updates too.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::sys;

const UPDATES: u64 = 2048;
const TRIALS: usize = 100;
/// On a busy machine the two threads may seldom run at once.
const PATIENCE: Duration = Duration::from_millis(400);

/// Alone in its line, and in the pair of lines that some processors fetch together.
#[derive(Default)]
#[repr(align(128))]
struct Line<T>(T);

/// The seconds for an update by this thread while one on `rival` updates too; none if they never met.
///
/// It is the median trial: the best would be the one in which the rival was slowest.
pub(super) fn contended_atomic(rival: u32) -> Option<f64> {
    let (Line(counter), Line(done)) = (&Line(AtomicU64::new(0)), &Line(AtomicBool::new(false)));
    let mut trials = Vec::new();
    thread::scope(|scope| {
        let compete = || {
            let is_pinned = sys::pin(rival).is_ok();
            while is_pinned && !done.load(Relaxed) {
                counter.fetch_add(1, Relaxed);
            }
        };
        let rival = thread::Builder::new().spawn_scoped(scope, compete).ok()?;
        let began = Instant::now();
        while trials.len() < TRIALS && began.elapsed() < PATIENCE && !rival.is_finished() {
            let (start, before) = (Instant::now(), counter.load(Relaxed));
            for _ in 0..UPDATES {
                counter.fetch_add(1, Relaxed);
            }
            let (theirs, took) = (counter.load(Relaxed) - before - UPDATES, start.elapsed());
            // Otherwise one of the two was off its CPU.
            if (UPDATES / 4..UPDATES * 4).contains(&theirs) {
                trials.push(took.as_secs_f64() / UPDATES as f64);
            }
        }
        done.store(true, Relaxed);
        Some(())
    })?;
    trials.sort_by(f64::total_cmp);
    trials.get(trials.len() / 2).copied()
}
