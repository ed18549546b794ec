//! Waits for the program while passing signals on, so that it gets each exactly once and the
//! command lives to report.
//!
//! A signal that was sent to the whole job has reached the program already, and is not passed on.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io, thread};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
use signal_hook::iterator::Signals;

use super::sys;

/// What users and batch systems send to end a job or to warn it.
const PASSED_ON: [c_int; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
];

/// A batch system signals a job's processes one by one; this lets it get to all of them.
const DELIVERY_TIME: Duration = Duration::from_millis(20);

/// Whether signals between runs are left to the caller of [`hold_stop_signals`].
static HELD: AtomicBool = AtomicBool::new(false);

/// From now on a request to stop does not end the command between two runs, but shows in what is returned.
pub fn hold_stop_signals() -> io::Result<Signals> {
    HELD.store(true, Ordering::SeqCst);
    let stops = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU];
    Signals::new(stops.into_iter().filter(|&signal| !sys::is_ignored(signal)))
}

/// While it lives, the signals of [`PASSED_ON`] do not end the command.
pub struct Relay {
    signals: Signals,
    idle: &'static AtomicBool,
    heard: Heard,
}

/// What the command was told while the program ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heard {
    /// The whole job got SIGINT, as it does from Ctrl-C.
    pub interrupt: bool,
    /// A signal came that asks for the end.
    pub stop: bool,
}

impl Relay {
    pub fn new() -> io::Result<Self> {
        // An ignored signal, as under nohup, must stay ignored for the program to inherit that.
        let caught: Vec<_> = PASSED_ON
            .into_iter()
            .filter(|&signal| !sys::is_ignored(signal))
            .collect();
        let signals = Signals::new(caught.iter().chain(&[SIGCHLD]))?;

        // Handlers cannot be removed, so between runs they imitate the default action.
        static IDLE: OnceLock<Arc<AtomicBool>> = OnceLock::new();
        let first = IDLE.get().is_none();
        let idle = IDLE.get_or_init(Arc::default);
        idle.store(false, Ordering::SeqCst);
        if first {
            for signal in caught {
                signal_hook::flag::register_conditional_default(signal, Arc::clone(idle))?;
            }
        }
        Ok(Self {
            signals,
            idle,
            heard: Heard::default(),
        })
    }

    /// Runs `command` to its end.
    pub fn run(&mut self, command: &mut Command) -> io::Result<ExitStatus> {
        let mut witness = Witness::start();
        let mut program = sys::start_as_a_shell_does(command)?;
        loop {
            let ended = program.try_wait()?;
            let arrived = if ended.is_some() {
                self.signals.pending()
            } else {
                self.signals.wait()
            };
            let mut received: BTreeSet<_> = arrived.filter(|&signal| signal != SIGCHLD).collect();
            if !received.is_empty() {
                thread::sleep(DELIVERY_TIME);
                let seen = std::mem::replace(&mut witness, Witness::start());
                received.extend(self.signals.pending().filter(|&signal| signal != SIGCHLD));
                for signal in received {
                    let sent_to_all = seen.as_ref().is_some_and(|witness| witness.saw(signal));
                    self.heard.interrupt |= sent_to_all && signal == SIGINT;
                    self.heard.stop |= ![SIGUSR1, SIGUSR2, SIGALRM].contains(&signal);
                    if ended.is_none() && !(sent_to_all && sys::shares_our_group(&program)) {
                        sys::send(&program, signal);
                    }
                }
            }
            if let Some(status) = ended {
                return Ok(status);
            }
        }
    }

    pub fn heard(&self) -> Heard {
        self.heard
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.idle
            .store(!HELD.load(Ordering::SeqCst), Ordering::SeqCst);
    }
}

/// An idle process beside the program, on which signals stay pending.
///
/// A terminal, `mpirun` or Slurm signals every process of the job, while `kill PID` reaches the
/// command alone, and the signal does not tell which it was. Passing on the first kind would deliver
/// it twice, and many programs take a second signal as "stop without saving".
struct Witness(Child);

impl Witness {
    fn start() -> Option<Self> {
        // It ends with the command, however that ends, when its input closes.
        let mut cat = Command::new("cat");
        cat.stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        sys::block_signals_in(&mut cat);
        cat.spawn().ok().map(Self)
    }

    fn saw(&self, signal: c_int) -> bool {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        pending.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}
