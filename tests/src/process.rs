//! Runs a command under a time limit and keeps what it printed.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Long enough for a loaded machine: its purpose is to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A command about to run in a [`Sandbox`](crate::Sandbox).
#[derive(Debug)]
#[must_use]
pub struct Invocation {
    command: Command,
    time_limit: Duration,
}

impl Invocation {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        // A shell's background jobs, and `nohup`, would hand these down ignored.
        let heed_signals = || {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                // SAFETY: the default action runs no code of ours.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: `signal` is safe to call between fork and exec.
        unsafe { command.pre_exec(heed_signals) };
        Self {
            command,
            time_limit: TIME_LIMIT,
        }
    }

    /// Changes the command in a way that the other methods do not offer: its user, its input.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.arg(arg))
    }

    /// Adds arguments.
    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(args))
    }

    /// Sets a variable.
    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    /// Unsets one of the sandbox's variables.
    pub fn env_remove(self, name: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env_remove(name))
    }

    /// Sets the number of OpenMP threads.
    pub fn threads(self, threads: usize) -> Self {
        self.env("OMP_NUM_THREADS", threads.to_string())
    }

    /// Replaces the time after which the command counts as hung.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Starts the command in a process group of its own.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let streams = TempDir::with_prefix("kroof-streams-").expect("a temporary folder");
        let stream = |name| {
            let file = File::options()
                .create(true)
                .append(true)
                .open(streams.path().join(name));
            file.expect("a temporary file")
        };
        let description = format!("{:?}", self.command);
        let child = match self
            .command
            .stdout(stream("stdout"))
            .stderr(stream("stderr"))
            .spawn()
        {
            Ok(child) => child,
            Err(error) => panic!("{description}: {error}"),
        };
        Running {
            child,
            streams,
            description,
            started: Instant::now(),
            time_limit: self.time_limit,
        }
    }

    /// Runs the command to its end, whatever its status.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs the command, which must exit with `code`.
    #[track_caller]
    pub fn exits_with(self, code: i32) -> Outcome {
        let outcome = self.run();
        assert!(
            outcome.status.code() == Some(code),
            "expected status {code}: {outcome}"
        );
        outcome
    }

    /// Runs the command, which must exit with 0.
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.exits_with(0)
    }
}

/// A started command. Dropping it before its end kills its process group.
#[derive(Debug)]
pub struct Running {
    child: Child,
    streams: TempDir,
    description: String,
    started: Instant,
    time_limit: Duration,
}

impl Running {
    /// The process id.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Sends `signal` to the process alone.
    pub fn signal(&self, signal: i32) {
        kill(self.pid(), signal);
    }

    /// Sends `signal` to the process and its descendants, as a terminal or a batch system does.
    pub fn signal_group(&self, signal: i32) {
        kill(-self.pid(), signal);
    }

    /// Waits until the command has written `text` to stdout or stderr.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let streams = self.streams.path().to_owned();
        let has_text = |name| {
            fs::read(streams.join(name))
                .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        self.wait_until(&format!("{text:?} was printed"), || {
            has_text("stdout") || has_text("stderr")
        });
    }

    /// Waits until `condition` holds, which must happen before the command ends.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        loop {
            let ended = self.poll();
            if condition() {
                return;
            }
            if let Some(status) = ended {
                panic!("ended before {what}: {}", self.outcome(status));
            }
        }
    }

    /// Waits for the end of the command.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        loop {
            if let Some(status) = self.poll() {
                return self.outcome(status);
            }
        }
    }

    /// The status if the command has ended; else pauses briefly. Panics past the time limit.
    #[track_caller]
    fn poll(&mut self) -> Option<ExitStatus> {
        let ended = self.child.try_wait().expect("our own child");
        if ended.is_none() {
            if self.started.elapsed() > self.time_limit {
                let status = self.kill();
                panic!(
                    "still running after {:?}: {}",
                    self.time_limit,
                    self.outcome(status)
                );
            }
            thread::sleep(POLL_INTERVAL);
        }
        ended
    }

    fn kill(&mut self) -> ExitStatus {
        self.signal_group(libc::SIGKILL);
        self.child.wait().expect("our own child")
    }

    fn outcome(&self, status: ExitStatus) -> Outcome {
        let text = |name| {
            let bytes = fs::read(self.streams.path().join(name)).expect("our own file");
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Outcome {
            status,
            stdout: text("stdout"),
            stderr: text("stderr"),
            elapsed: self.started.elapsed(),
            description: self.description.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.kill();
        }
    }
}

fn kill(target: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(target, signal) };
}

/// How a command ended and what it printed. Its `Display` shows all of it, for assertion messages.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status, or the fatal signal.
    pub status: ExitStatus,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// Wall time from start to end.
    pub elapsed: Duration,
    description: String,
}

impl Outcome {
    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}: {self}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn assert_stderr(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}: {self}");
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// The value of `key=value` on the line of stdout whose first word is `subject`, which is how
    /// the examples print their analytic counts and checksums.
    #[track_caller]
    pub fn field(&self, subject: &str, key: &str) -> &str {
        self.stdout
            .lines()
            .filter(|line| line.split_whitespace().next() == Some(subject))
            .flat_map(str::split_whitespace)
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
            .unwrap_or_else(|| panic!("no {key}= for {subject}: {self}"))
    }

    /// [`field`](Self::field), as a number.
    #[track_caller]
    pub fn number(&self, subject: &str, key: &str) -> f64 {
        self.field(subject, key)
            .parse()
            .unwrap_or_else(|error| panic!("{key}: {error}: {self}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            description,
            status,
            stdout,
            stderr,
            ..
        } = self;
        write!(
            formatter,
            "{description}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        )
    }
}
