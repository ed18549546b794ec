//! Skips that can be seen.

use std::fs::File;
use std::io::{self, Write};
use std::{env, thread};

/// Returns from a test that this machine cannot run, and says why: `skip!("no PMU: {error}")`.
#[macro_export]
macro_rules! skip {
    ($($reason:tt)+) => {{
        $crate::announce_skip(&format!($($reason)+));
        return;
    }};
}

/// Returns from a test that needs time samples, where there are none.
#[macro_export]
macro_rules! skip_without_samples {
    () => {
        if !$crate::may_sample() {
            $crate::skip!("this process may not open perf events");
        }
    };
}

/// Whether this process may open perf events.
pub fn may_sample() -> bool {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let level = read("/proc/sys/kernel/perf_event_paranoid")
        .trim()
        .parse::<i32>();
    // SAFETY: `geteuid` has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    level.is_ok_and(|level| is_root || level <= 2)
        && read("/proc/self/status").contains("Seccomp:\t0")
}

/// Writes past the test runner's capture, and to `KROOF_TEST_SKIPS` for the closing summary.
pub fn announce_skip(reason: &str) {
    let line = format!(
        "SKIPPED {}: {reason}\n",
        thread::current().name().unwrap_or("a test")
    );
    io::stderr()
        .write_all(line.as_bytes())
        .expect("stderr is open");
    if let Some(summary) = env::var_os("KROOF_TEST_SKIPS") {
        let file = File::options().create(true).append(true).open(summary);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .expect("the summary is writable");
    }
}
