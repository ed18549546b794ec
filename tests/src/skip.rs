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
