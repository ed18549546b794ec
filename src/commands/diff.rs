//! `kroof diff`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use kroof_analysis::diff::{CountDiff, Diff, Document, Sample, match_levels};
use kroof_analysis::import::CommonGround;
use kroof_analysis::roofline::Roofline;
use kroof_analysis::runs::{Run, find_runs};
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::Terminal;
use kroof_plot::RooflinePlot;
use serde::Serialize;

use crate::resolve::{Reader, SourceArgs};
use crate::stderr::say;

/// The status when something is slower than `--fail-above` allows.
const TOO_SLOW: u8 = 1;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A profile, or a folder of runs, which count as repeats
    before: PathBuf,
    /// The same, after the change
    after: PathBuf,
    /// What to compare
    #[arg(long, default_value = "time", ignore_case = true)]
    by: Quantity,
    #[command(flatten)]
    verdict: VerdictArgs,
    /// Where to write roofline-diff.svg and .png, if both sides have roofline data [default: beside AFTER's profiles]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Quantity {
    /// Times, against their noise
    Time,
    /// Counted work, which has no noise; it takes a run of `kroof roofline` on both sides
    Instructions,
}

/// How a comparison is printed and judged.
#[derive(Debug, clap::Args)]
pub struct VerdictArgs {
    /// Exit with 1 if a region or kernel with 1% of the run is worse by over PERCENT, beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_hyphen_values = true)]
    pub fail_above: Option<f64>,
    /// How to print the comparison
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show every row, also those with no difference
    #[arg(long)]
    all: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For a pull request
    #[value(alias = "md")]
    Markdown,
    /// For a script
    Json,
}

/// Reads `10` or `10%` as the fraction 0.1.
fn parse_percent(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').trim_end().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent / 100.0),
        _ => Err("expected a percentage of 0 or more, such as 10 or 2.5%".into()),
    }
}

impl VerdictArgs {
    /// Prints `json`, or the `document` for a level of detail and a limit.
    pub fn print(
        &self,
        json: &impl Serialize,
        document: impl FnOnce(Detail, Option<f64>) -> Document,
    ) -> Result<()> {
        let detail = if self.all {
            Detail::All
        } else {
            Detail::Largest
        };
        let text = match self.format {
            Format::Text => document(detail, self.fail_above).render(Terminal::of(io::stdout())),
            Format::Markdown => document(detail, self.fail_above).markdown(),
            Format::Json => serde_json::to_string_pretty(json)? + "\n",
        };
        match io::stdout().write_all(text.as_bytes()) {
            // A reader that stops early must not turn a failure into a pass.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context("cannot print the comparison")
            }
            _ => Ok(()),
        }
    }

    /// The status to end with, if something `exceeds` the limit or not.
    pub fn status(
        &self,
        obstacle: Option<&str>,
        exceeds: impl FnOnce(f64) -> bool,
    ) -> Result<ExitCode> {
        let Some(limit) = self.fail_above else {
            return Ok(ExitCode::SUCCESS);
        };
        if let Some(obstacle) = obstacle {
            bail!("--fail-above cannot be judged: {obstacle}");
        }
        Ok(if exceeds(limit) {
            ExitCode::from(TOO_SLOW)
        } else {
            ExitCode::SUCCESS
        })
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut reader = Reader::new(args.source);
    let (before, after) = (find_runs(&[args.before])?, find_runs(&[args.after])?);
    let verdict = &args.verdict;
    if let Quantity::Instructions = args.by {
        if args.output.is_some() {
            say("nothing to draw: the arrows show times, so leave out --by instructions".into());
        }
        let mut read = |runs: &[Run]| -> Result<Vec<Sample>> {
            runs.iter()
                .map(|run| Ok(Sample::of(&reader.load_lines(run)?)))
                .collect()
        };
        let diff = CountDiff::of(read(&before)?, read(&after)?)?;
        verdict.print(&diff, |detail, limit| diff.document(detail, limit))?;
        return verdict.status(diff.obstacle.as_deref(), |limit| {
            diff.regressions(limit).next().is_some()
        });
    }
    let ground = CommonGround::of([&before, &after]);
    let mut before = Side::read(&before, &ground, &mut reader)?;
    let after = Side::read(&after, &ground, &mut reader)?;
    let mut diff = Diff::of(before.samples, after.samples);
    ground.amend(&mut diff);
    if let Some((roofline, _)) = &mut before.roofline {
        diff.follow_labels(roofline);
    }
    verdict.print(&diff, |detail, limit| diff.document(detail, limit))?;

    match (before.roofline.zip(after.roofline), &args.output) {
        (Some(((before, _), (after, _))), Some(folder)) => draw(before, &after, folder)?,
        (Some(((before, _), (after, folder))), None) => {
            draw(before, &after, &folder)
                .unwrap_or_else(|error| say(format!("{error:#}; -o names another folder")));
        }
        (None, Some(_)) => {
            say("nothing to draw: that takes runs of `kroof roofline` on both sides".into())
        }
        (None, None) => {}
    }

    verdict.status(diff.obstacle.as_deref(), |limit| {
        diff.regressions(limit).next().is_some()
    })
}

struct Side {
    samples: Vec<Sample>,
    /// That of the newest run with counts, and the run's folder.
    roofline: Option<(Roofline, PathBuf)>,
}

impl Side {
    fn read(runs: &[Run], ground: &CommonGround, reader: &mut Reader) -> Result<Self> {
        let mut side = Self {
            samples: Vec::new(),
            roofline: None,
        };
        for run in runs {
            let mut profile = reader.load(run)?;
            let roofline = Roofline::of(&profile);
            ground.reduce(&mut profile);
            side.samples
                .push(Sample::of(&profile).with_causes(&roofline));
            if roofline.has_counts() {
                side.roofline = Some((roofline, run.folder().to_owned()));
            }
        }
        Ok(side)
    }
}

fn draw(mut before: Roofline, after: &Roofline, folder: &Path) -> Result<()> {
    match_levels(&mut before, after);
    let plot = RooflinePlot::of_change(&before, after);
    for (name, content) in [
        ("roofline-diff.svg", plot.svg().into()),
        ("roofline-diff.png", plot.png()?),
    ] {
        let file = folder.join(name);
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, content));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    say(format!(
        "drew the change in {} and .png",
        folder.join("roofline-diff.svg").display()
    ));
    Ok(())
}
