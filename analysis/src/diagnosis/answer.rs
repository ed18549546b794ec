//! Why and where a kernel is slow, as `roofline.json` has it.

use serde::Serialize;

use super::cause::Cause;

/// One main cause, with its evidence, its remedy and its place in the source.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    /// What most of the time goes to.
    pub cause: Cause,
    /// What else takes a real part of it, the largest first.
    pub also: Vec<Cause>,
    /// The label of the View that the cause is about, if there is one.
    pub view: Option<String>,
    /// Whole sentences. For an unclear cause they say what was ruled out.
    pub evidence: Vec<String>,
    /// What to do, in whole sentences.
    pub remedy: Option<String>,
    /// How many times as fast the remedy could make the kernel: an estimate.
    pub speedup: Option<Speedup>,
    /// The user's lines, by falling share of the kernel's time.
    pub lines: Vec<Line>,
    /// What the shares of the lines rest on.
    pub lines_from: Option<Basis>,
    /// What limits the diagnosis, such as missing line tables, and how to lift that.
    pub notes: Vec<String>,
}

/// A range of speed-ups.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Speedup {
    /// What a plain repair should give.
    pub low: f64,
    /// Where the kernel's other limits would stop it.
    pub high: f64,
}

impl Speedup {
    /// The least and the most that it would save of `time`, which may be seconds or a share.
    pub fn saves(self, time: f64) -> [f64; 2] {
        [self.low, self.high].map(|factor| time * (1.0 - 1.0 / factor))
    }
}

/// A line of source, or a function where there are no line tables.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Line {
    /// The file's path, as the compiler recorded it.
    pub file: Option<String>,
    /// The line's number.
    pub line: Option<u32>,
    /// The function, if the module has symbols.
    pub function: Option<String>,
    /// The name of the executable or the library.
    pub module: String,
    /// Its part of the kernel's time, with what it calls in Kokkos and the runtime libraries.
    pub share: f64,
}

/// How time was shared out among instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// By time samples.
    Samples,
    /// By how often each ran and what it costs, which gives an estimate.
    Counts,
}

/// How a kernel uses one View. The bytes are estimates, from traced parts of its calls. On a GPU, all
/// but the label is null for a View that it was given but to which no access could be traced.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ViewUse {
    /// The label of its allocation, which its subviews share.
    pub label: String,
    /// What all calls load from it.
    pub bytes_read: Option<f64>,
    /// What they store in it.
    pub bytes_written: Option<f64>,
    /// How most of the accesses follow each other.
    pub pattern: Option<Pattern>,
    /// The bytes from one element to the next, unless the pattern is irregular; null on a GPU.
    pub stride: Option<i64>,
    /// The bytes of the distinct cache lines that its largest traced call touches; null on a GPU.
    pub footprint: Option<f64>,
}

impl ViewUse {
    /// Those that it is known to read and write.
    pub(super) fn bytes(&self) -> f64 {
        self.bytes_read.unwrap_or(0.0) + self.bytes_written.unwrap_or(0.0)
    }
}

/// How the accesses of one instruction follow each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// The same element, again and again.
    Constant,
    /// One element after another.
    Contiguous,
    /// With a fixed gap.
    Strided,
    /// In no fixed steps.
    Irregular,
}
