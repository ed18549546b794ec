//! Why the kernel refuses an event, and what to do about it.

use super::names::Encoding;
use super::sys::Group;
use kroof_core::component::Unavailable;
use perf_event::events::{Hardware, Software};
use std::io;

fn refusal(event: Encoding) -> Option<io::Error> {
    Group::open(&[event], 0).err()
}

/// Fails where this process may count nothing at all.
pub fn counting_is_allowed() -> Result<(), Unavailable> {
    let event = Encoding::of(Software::TASK_CLOCK);
    refusal(event).map_or(Ok(()), |error| Err(explain(&error, event)))
}

/// Fails where hardware events cannot be counted.
pub fn hardware_counters() -> Result<(), Unavailable> {
    let event = Encoding::of(Hardware::INSTRUCTIONS);
    match refusal(event) {
        None => Ok(()),
        Some(error) if means_no_such_event(&error) => Err(Unavailable::new(
            "this machine has no hardware counters (no PMU), as is usual in a virtual machine",
            format!(
                "use bare metal, or a virtual machine with a virtual PMU; software events such as page-faults \
                 count here{}",
                match cfg!(target_arch = "x86_64") {
                    true => ", and the roofline can count instructions instead",
                    false => "",
                }
            ),
        )),
        Some(error) => Err(explain(&error, event)),
    }
}

fn means_no_such_event(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL)
    )
}

/// Explains an error from opening `event`.
pub(super) fn explain(error: &io::Error, event: Encoding) -> Unavailable {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => forbidden(event),
        Some(libc::EMFILE | libc::ENFILE) => Unavailable::new(
            "the process has no file descriptors left for counters",
            "raise `ulimit -n`",
        ),
        _ if means_no_such_event(error) && !event.is_software() => {
            hardware_counters().err().unwrap_or_else(|| {
                Unavailable::new(
                    "this CPU does not count it for a thread",
                    "choose another event; `kroof list` shows those that count here",
                )
            })
        }
        _ => Unavailable::new(
            format!("perf_event_open failed: {error}"),
            "use a Linux kernel with perf_event, outside any sandbox or emulator that hides it",
        ),
    }
}

fn forbidden(event: Encoding) -> Unavailable {
    let (needed, what) = if event.kernel {
        (1, "events in kernel mode")
    } else {
        (2, "all counting")
    };
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    match level.ok().and_then(|text| text.trim().parse::<i32>().ok()) {
        Some(level) if level > needed => Unavailable::new(
            format!("kernel.perf_event_paranoid is {level}, which forbids {what}"),
            format!("ask an administrator for `sysctl kernel.perf_event_paranoid={needed}`"),
        ),
        _ => Unavailable::new(
            "a container or a security policy forbids perf_event_open",
            "allow that system call; for Docker, use `--cap-add PERFMON`",
        ),
    }
}
