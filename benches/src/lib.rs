//! Speed, memory and accuracy figures, measured side by side.
//!
//! Run one with `cargo bench -p kroof-benches --bench NAME -- ARGUMENTS`.

use std::process::{Command, Stdio};
use std::time::Instant;

/// The user's arguments, without the flag that `cargo bench` adds.
pub fn arguments() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|word| word != "--bench")
}

/// The middle one of `values`, or the upper of two.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The seconds that `command` takes, and its peak memory in MB. It must succeed.
pub fn seconds_and_megabytes(command: &mut Command) -> (f64, f64) {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    let child = command.spawn().expect("the command starts");
    let mut status = 0;
    // SAFETY: all zeros are a valid `rusage`, and both pointers are to locals that outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    (
        start.elapsed().as_secs_f64(),
        usage.ru_maxrss as f64 * 1024e-6,
    )
}
