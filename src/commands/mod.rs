//! One module for each subcommand.

pub mod ceilings;
pub mod compare;
pub mod completions;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod import;
pub mod lib_path;
pub mod list;
pub mod merge;
pub mod report;
pub mod roofline;
pub mod run;
pub mod schema;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Profile a command, and print the report
    Run(run::Args),
    /// Say why and where the kernels of a command, or of saved profiles, are slow
    Explain(explain::Args),
    /// Profile a command and draw its roofline, or draw that of saved profiles
    Roofline(roofline::Args),
    /// Print the call tree and the ranking, or write them as one page
    Report(report::Args),
    /// Say what changed between two runs, against the noise
    Diff(diff::Args),
    /// Run two commands in turn until it is clear which is faster
    Compare(compare::Args),
    /// Join the ranks of one run into one profile
    Merge(merge::Args),
    /// Write a profile for another tool
    Export(export::Args),
    /// Turn the results of timemory, kokkos-tools or rocprofv3 into profiles
    Import(import::Args),
    /// Measure this machine's roofs
    Ceilings(ceilings::Args),
    /// Say what works on this machine, why not, and the remedy
    Doctor(doctor::Args),
    /// List the components, events and settings
    List(list::Args),
    /// Print the path of the tool library, for KOKKOS_TOOLS_LIBS
    LibPath(lib_path::Args),
    /// Run built-in kernels with known work, where there is no Kokkos program at hand
    Demo(demo::Args),
    /// Print the JSON Schema of a profile
    Schema,
    /// Print completions for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Roofline(args) => roofline::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Export(args) => export::run(args),
            Self::Import(args) => import::run(args),
            Self::Ceilings(args) => ceilings::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::List(args) => list::run(args),
            Self::LibPath(args) => lib_path::run(args),
            Self::Demo(args) => demo::run(args),
            Self::Schema => schema::run(),
            Self::Completions(args) => completions::run(args),
        }
    }
}
