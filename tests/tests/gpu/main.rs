//! The GPU components, on a stand-in for CUDA and CUPTI that replays what a real GPU returned.
//!
//! The stand-in in `tests/programs/gpu/` replays the records and counter values in `tests/fixtures/cupti/`,
//! which `scripts/record-cupti.sh` made on a GPU. The rules are tested on
//! `tests/fixtures/h100/causes.json`, and the decoding on the cubins that `scripts/record-cubins.sh`
//! compiles.

mod activity;
mod causes;
mod conditions;
mod counters;
mod sampled;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Profile, Program, Sandbox, repository};

/// Each kernel of `known_work` is called this often in its recording.
const REPEATS: f64 = 4.0;
const FULL_GPU: (&str, &str) = ("STANDIN_FREE_MIB", "20000");

/// A machine with the stand-in installed, and the recording that it replays.
struct Machine {
    sandbox: Sandbox,
    recording: PathBuf,
}

impl Machine {
    fn new(example: &str) -> Self {
        let sandbox = Sandbox::new();
        let standin = Program::cpp("tests/programs/gpu/standin.cpp")
            .flags(["-O0", "-ldl"])
            .build_library("libstandin.so");
        let standin = fs::read(standin).unwrap();
        let driver = sandbox.write("driver/libcuda.so.1", &standin);
        sandbox.write("toolkit/lib64/libcudart.so.13", &standin);
        // CUPTI shares the driver's state, and is on no search path, as in a real toolkit.
        fs::create_dir_all(sandbox.path("toolkit/extras/CUPTI/lib64")).unwrap();
        symlink(
            driver,
            sandbox.path("toolkit/extras/CUPTI/lib64/libcupti.so.13"),
        )
        .unwrap();
        Self {
            sandbox,
            recording: repository(format!("tests/fixtures/cupti/{example}.txt")),
        }
    }

    /// The same machine, with its recording edited.
    fn edited(mut self, edit: impl FnOnce(String) -> String) -> Self {
        let text = edit(fs::read_to_string(&self.recording).unwrap());
        self.recording = self.sandbox.write("recording.txt", text.as_bytes());
        self
    }

    fn here(&self, command: Invocation, variables: &[(&str, &str)]) -> Invocation {
        let folders = ["driver", "toolkit/lib64"].map(|folder| self.sandbox.path(folder));
        let command = command
            .env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap())
            .env("STANDIN_RECORDING", &self.recording);
        variables
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value))
    }

    fn program(&self, variables: &[(&str, &str)]) -> Invocation {
        self.here(self.sandbox.profiled(Kokkos::V5, replay()), variables)
    }

    /// The profile of a program that plays the recording `rounds` times, and finishes.
    fn profile(&self, rounds: u32, variables: &[(&str, &str)]) -> Profile {
        self.program(variables).arg(rounds.to_string()).succeeds();
        self.sandbox.profile()
    }

    fn kroof(&self, args: &[&str], variables: &[(&str, &str)]) -> Invocation {
        self.here(self.sandbox.kroof(args), variables)
            .env("CUDA_HOME", self.sandbox.path("toolkit"))
    }

    /// The words of each line of the recording that begins with `start`.
    fn lines(&self, start: &str) -> Vec<Vec<String>> {
        let text = fs::read_to_string(&self.recording).unwrap();
        let lines = text.lines().filter_map(|line| line.strip_prefix(start));
        lines
            .map(|line| line.split_whitespace().map(String::from).collect())
            .collect()
    }

    /// The time of the kernel records that were launched directly inside calls with this label.
    fn recorded_seconds(&self, label: &str) -> f64 {
        let (mut open, mut launched, mut nanoseconds) = (Vec::new(), Vec::new(), 0);
        for words in self.lines("") {
            match words[0].as_str() {
                "begin" => open.push(words[3..].join(" ")),
                "end" => drop(open.pop()),
                "call" if open.last().is_some_and(|open| open == label) => {
                    launched.push(words[2].clone())
                }
                "record" if words[2].starts_with("0a") && launched.contains(&words[1]) => {
                    let word = |at: usize| {
                        u64::from_str_radix(&words[2][2 * at..2 * at + 16], 16)
                            .unwrap()
                            .swap_bytes()
                    };
                    nanoseconds += word(24) - word(16);
                }
                _ => {}
            }
        }
        assert!(nanoseconds > 0, "{label} has no record");
        nanoseconds as f64 * 1e-9
    }
}

fn replay() -> PathBuf {
    Program::c("tests/programs/gpu/replay.c")
        .flags(["-ldl"])
        .build()
}

#[track_caller]
fn assert_says(text: &serde_json::Value, words: &str) {
    assert!(text.to_string().contains(words), "no `{words}` in {text}");
}
