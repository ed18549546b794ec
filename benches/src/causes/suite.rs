//! A suite of kernels: how it is built, and what is true of each case.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use kroof_tests::{Kokkos, Outcome, Program};
use serde::{Deserialize, Serialize};

/// A twin must be this many times as fast to prove its cause.
const PROOF: f64 = 1.3;
const MARKER: &str = "// hot:";

/// A compiler, a level of optimisation and a Kokkos.
#[derive(Clone, Copy)]
pub struct Configuration {
    clang: bool,
    native: bool,
    kokkos: Kokkos,
}

impl Configuration {
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for kokkos in [Kokkos::V3, Kokkos::V5] {
            for clang in [false, true] {
                all.extend([false, true].map(|native| Self {
                    clang,
                    native,
                    kokkos,
                }));
            }
        }
        all
    }

    pub fn name(self) -> String {
        let compiler = if self.clang { "clang" } else { "gcc" };
        let level = if self.native { "O3" } else { "O2" };
        let version = if self.kokkos == Kokkos::V5 { 5 } else { 3 };
        format!("{compiler}-{level}-kokkos{version}")
    }

    pub fn threads(self) -> usize {
        match self.kokkos {
            Kokkos::V5 => std::thread::available_parallelism().map_or(1, usize::from),
            _ => 1,
        }
    }

    /// The suite's program, with the flag that makes some of its cases slow if one is given.
    pub fn build(self, suite: &Path, slow_flag: Option<&str>) -> PathBuf {
        let source = suite.join("main.cpp");
        let program = if self.clang {
            Program::kokkos_with_clang(self.kokkos, source)
        } else {
            Program::kokkos(self.kokkos, source)
        };
        let native = self.native.then_some(["-O3", "-march=native"]);
        let slow = slow_flag.map(|flag| [flag, "-DSLOW_BUILD"]);
        program
            .flags(["-g1"])
            .flags([native, slow].into_iter().flatten().flatten())
            .build()
    }
}

/// What is true of one kernel in one configuration.
#[derive(Deserialize, Serialize)]
pub struct Case {
    pub label: String,
    pub cause: String,
    /// The Views that the cause is about; naming any one is right.
    pub views: Vec<String>,
    /// The right lines, each with its file in the suite's folder.
    pub lines: Vec<(PathBuf, u64)>,
    pub threads: usize,
    pub has_twin: bool,
    /// The compiler flag that makes it slow. Its twin is then the build without that.
    pub flag: Option<String>,
    /// How many times as fast the twin was measured to be.
    pub speedup: Option<f64>,
}

impl Case {
    /// The cases that the program in `suite` printed for `--list`.
    pub fn listed(suite: &Path, list: &Outcome) -> Vec<Self> {
        let markers = markers(suite);
        let case = |label: &str| {
            let optional = |key| Some(list.field(label, key)).filter(|value| *value != "none");
            let marked = markers.iter().filter(|(marked, _)| marked == label);
            let lines: Vec<_> = marked.map(|(_, line)| line.clone()).collect();
            assert!(!lines.is_empty(), "no line has `{MARKER} {label}`");
            Self {
                label: label.into(),
                cause: list.field(label, "cause").into(),
                views: optional("view")
                    .map_or_else(Vec::new, |views| views.split(',').map(Into::into).collect()),
                lines,
                threads: list.number(label, "threads") as usize,
                has_twin: optional("twin").is_some(),
                flag: optional("flag").map(Into::into),
                speedup: None,
            }
        };
        let lines = list.stdout.lines();
        lines
            .filter_map(|line| line.split_whitespace().next())
            .map(case)
            .collect()
    }

    /// Whether one of these causes and labels is the case's. An empty list chooses every case.
    pub fn is_among(&self, names: &[String]) -> bool {
        names.is_empty() || names.contains(&self.label) || names.contains(&self.cause)
    }

    /// A kernel at the machine's limit has no twin, and needs no proof.
    pub fn is_proved(&self) -> bool {
        self.speedup.is_none_or(|speedup| speedup >= PROOF)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let speedup = self
            .speedup
            .map_or("no twin".into(), |speedup| format!("{speedup:.2}x"));
        let proof = if self.is_proved() { "" } else { "not proved" };
        write!(
            formatter,
            "{:<20}{:<18}{speedup:>8} {proof:<10}",
            self.label, self.cause
        )
    }
}

/// Each label that follows a marker in the suite's sources, with the file and the line.
fn markers(suite: &Path) -> Vec<(String, (PathBuf, u64))> {
    let mut markers = Vec::new();
    for entry in fs::read_dir(suite)
        .expect("the suite is a folder")
        .flatten()
    {
        let source = fs::read_to_string(entry.path()).unwrap_or_default();
        for (number, line) in (1..).zip(source.lines()) {
            let labels = line.split_once(MARKER).map_or("", |(_, labels)| labels);
            let marker = |label: &str| (label.into(), (entry.file_name().into(), number));
            markers.extend(labels.split_whitespace().map(marker));
        }
    }
    markers
}
