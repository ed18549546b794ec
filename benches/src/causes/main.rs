//! How often `kroof explain` names the right cause, line, View and speed-up, on a suite of kernels
//! whose repaired twins prove their causes. `examples/README.md` describes the form of a suite.

mod measure;
mod score;
mod suite;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Parser;
use kroof_tests::repository;

use measure::Bench;
use suite::Configuration;

/// Scores `kroof explain` on kernels with known causes. Paths start at the root of the repository.
#[derive(Parser)]
#[command(name = "causes")]
struct Options {
    /// Parts of names such as gcc-O2-kokkos3 and clang-O3-kokkos5 [default: all eight]
    configurations: Vec<String>,
    /// Only the cases of this cause, or with this label
    #[arg(long = "cause", value_name = "NAME")]
    causes: Vec<String>,
    /// The folder of the suite
    #[arg(long, default_value = "examples/causes")]
    suite: PathBuf,
    /// The command to score [default: freshly built]
    #[arg(long)]
    kroof: Option<PathBuf>,
    /// Where profiles and speed-ups are kept; a run replaces those of its configurations
    #[arg(long, default_value = "target/causes")]
    keep: PathBuf,
    /// Explain the kept profiles again, and run no kernel
    #[arg(long)]
    rescore: bool,
    /// Measure the twins' speed-ups, and stop there
    #[arg(long, conflicts_with = "rescore")]
    twins_only: bool,
    /// The runs of which a speed-up is the median
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
}

impl Options {
    fn configurations(&self) -> Vec<Configuration> {
        let mut chosen = Configuration::all();
        for part in &self.configurations {
            let known = chosen.iter().any(|one| one.name().contains(part));
            assert!(known, "no configuration has '{part}' in its name");
        }
        let parts = &self.configurations;
        chosen.retain(|one| parts.is_empty() || parts.iter().any(|part| one.name().contains(part)));
        chosen
    }
}

fn main() {
    let options =
        Options::parse_from(std::iter::once("causes".into()).chain(kroof_benches::arguments()));
    let suite = repository(&options.suite);
    let kroof = options.kroof.as_ref().map(repository);
    let keep = repository(&options.keep);

    let mut answers = Vec::new();
    for configuration in options.configurations() {
        let bench = Bench::new(configuration, &keep, kroof.as_deref());
        let cases = if options.rescore {
            bench.kept_cases(&options.causes)
        } else {
            bench.measure_twins(&suite, &options.causes, options.rounds.get())
        };
        println!("\n{}", configuration.name());
        if options.twins_only {
            cases.iter().for_each(|case| println!("  {case}"));
            continue;
        }
        if !options.rescore {
            bench.profile(&suite, &cases);
        }
        let diagnoses = bench.diagnoses(&cases, options.rescore);
        for (case, diagnosis) in cases.into_iter().zip(diagnoses) {
            let answer = score::Answer {
                configuration: configuration.name(),
                case,
                diagnosis,
            };
            println!("  {answer}");
            answers.push(answer);
        }
    }
    if !options.twins_only {
        assert!(
            !answers.is_empty(),
            "no case is chosen, or none is kept in {}",
            keep.display()
        );
        score::print_summary(&answers);
    }
}
