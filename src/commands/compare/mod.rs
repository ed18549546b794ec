//! `kroof compare`: runs two commands in turn until it is clear which is faster.

mod progress;
mod runner;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::ValueHint;
use kroof_analysis::diff::{Diff, FIRST_LOOK, Sample};
use kroof_analysis::units::counted;
use serde::Serialize;

use super::diff::VerdictArgs;
use crate::launch::{Finished, Launch, PartArgs, beneath_mpi_launcher};
use crate::stderr::say;
use progress::Progress;
use runner::{Outcome, Runner};

/// More runs than this tell nothing new.
const MOST_ROUNDS: usize = 200;

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "kroof compare [OPTIONS] -- <BEFORE>... -- <AFTER>...",
    arg_required_else_help = true
)]
pub struct Args {
    /// Begin no round that would end after so long, such as 90, 90s, 5m or 1h [default: 60 s, and at least 6 rounds]
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    verdict: VerdictArgs,
    /// What to measure; see `kroof list`. Replaces KROOF_COMPONENTS
    #[arg(short, long, value_name = "COMPONENTS")]
    components: Vec<String>,
    /// Keep the profiles and each side's last output, in DIR/before and DIR/after
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    part: PartArgs,
    /// The command before the change, `--`, and the command after it
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Why the runs ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Settled,
    TimeLimit,
    RunLimit,
    Interrupted,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    ended_by: Ending,
}

fn parse_time(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" | "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    let seconds = number
        .trim_end()
        .parse::<f64>()
        .ok()
        .zip(unit)
        .map(|(number, unit)| number * unit);
    let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
    time.filter(|it| !it.is_zero())
        .ok_or_else(|| "expected a time above 0, such as 90, 90s, 5m or 1h".into())
}

/// The words on either side of the middle `--`: commands that are alike have as many of their own.
fn split(words: &[OsString]) -> Result<[&[OsString]; 2]> {
    let separators: Vec<_> = (0..words.len()).filter(|&it| words[it] == "--").collect();
    if separators.len() % 2 == 0 && !separators.is_empty() {
        bail!(
            "it is not clear which `--` ends the first command; put the one that has a `--` of its own in a script, or in `sh -c '…'`"
        );
    }
    match separators.get(separators.len() / 2) {
        Some(&at) if at > 0 && at + 1 < words.len() => Ok([&words[..at], &words[at + 1..]]),
        _ => bail!(
            "name two commands, each after a `--`: kroof compare -- ./app-old ARGS -- ./app-new ARGS"
        ),
    }
}

/// Whether a round that ends at `elapsed`, after so many `rounds`, is within the `limit`.
fn has_time(limit: Option<Duration>, rounds: usize, elapsed: Duration) -> bool {
    match limit {
        Some(limit) => elapsed <= limit,
        None => elapsed <= Duration::from_secs(60) || rounds < FIRST_LOOK + 2,
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let commands = split(&args.command)?;
    if beneath_mpi_launcher() {
        bail!(
            "a rank beneath an MPI launcher cannot run a program again; write `kroof compare -- mpirun … -- mpirun …`"
        );
    }
    let components = (!args.components.is_empty()).then(|| args.components.join(","));
    let variables = Vec::from_iter(args.part.variables());
    let launch = Launch {
        components: components.as_deref(),
        variables: &variables,
        ..Launch::default()
    };
    let mut runner = Runner::new(launch, commands, args.output.as_deref())?;
    let (diff, ending, stopped) = take_turns(&mut runner, &args)?;
    // Ctrl-C ends the command without running destructors.
    drop(runner);

    let Some(mut diff) = diff else {
        say("stopped before both commands had run".into());
        return Ok(status_when_stopped(stopped));
    };
    let rounds = counted(diff.runs[1] as u64, "round");
    diff.warnings.extend(match ending {
        Ending::Settled => None,
        Ending::TimeLimit => Some(format!("The time limit came after {rounds}, before the answer was settled; --time-limit sets it.")),
        Ending::RunLimit => Some(format!("The answer was not settled after {rounds}; longer runs or a quieter machine would help.")),
        Ending::Interrupted => Some(format!("It was stopped after {rounds}, before the answer was settled.")),
    });
    if diff.runs[1] < FIRST_LOOK {
        diff.obstacle.get_or_insert(format!(
            "a verdict takes {FIRST_LOOK} rounds; raise --time-limit"
        ));
    }
    let report = Report {
        diff: &diff,
        ended_by: ending,
    };
    args.verdict
        .print(&report, |detail, limit| diff.document(detail, limit))?;
    if ending == Ending::Interrupted {
        return Ok(status_when_stopped(stopped));
    }
    (args.verdict).status(diff.obstacle.as_deref(), |limit| {
        diff.regressions(limit).next().is_some()
    })
}

/// That of the run that was `stopped`, unless it passes for a verdict.
fn status_when_stopped(stopped: Option<Finished>) -> ExitCode {
    let status = stopped.map(|it| it.exit_code());
    let is_verdict = |status: &ExitCode| [ExitCode::SUCCESS, ExitCode::FAILURE].contains(status);
    status
        .filter(|it| !is_verdict(it))
        .unwrap_or(ExitCode::from(128 + libc::SIGINT as u8))
}

/// The comparison of the whole rounds, why there were no more, and the run that was stopped.
fn take_turns(
    runner: &mut Runner,
    args: &Args,
) -> Result<(Option<Diff>, Ending, Option<Finished>)> {
    let (progress, began, coin) = (Progress::new(), Instant::now(), RandomState::new());
    let (mut samples, mut diff) = (<[Vec<Sample>; 2]>::default(), None::<Diff>);
    for round in 1..=MOST_ROUNDS {
        // Each two rounds have both orders, which cancels a drift. Chance keeps them out of step with a cycle.
        let first = (coin.hash_one(round.div_ceil(2)) % 2) as usize ^ (round % 2);
        for side in [first, 1 - first] {
            match runner.run(side)? {
                Outcome::Measured(sample) => samples[side].push(*sample),
                Outcome::Stopped(run) => return Ok((diff, Ending::Interrupted, run)),
            }
        }
        let [before, after] = samples.clone();
        let so_far = diff.insert(Diff::in_turn(before, after));
        if let Some(obstacle) = &so_far.obstacle {
            bail!("the commands cannot be compared: {obstacle}");
        }
        progress.show(round, began.elapsed(), so_far);
        let next_end = began.elapsed().mul_f64(1.0 + 1.0 / round as f64);
        if so_far.is_settled(args.verdict.fail_above) {
            return Ok((diff, Ending::Settled, None));
        } else if !has_time(args.time_limit, round, next_end) {
            return Ok((diff, Ending::TimeLimit, None));
        }
    }
    Ok((diff, Ending::RunLimit, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_separator_parts_the_commands() {
        let lengths = |line: &str| {
            let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            split(&words).ok().map(|sides| sides.map(<[_]>::len))
        };
        assert_eq!(lengths("a 1 -- b"), Some([2, 1]));
        assert_eq!(lengths("srun -- a -- srun -- b 2"), Some([3, 4]));
        for unclear in ["a b", "a --", "-- b", "srun -- a -- b"] {
            assert_eq!(lengths(unclear), None, "{unclear}");
        }
    }

    #[test]
    fn a_time_has_a_unit_or_is_in_seconds() {
        let seconds = |text| parse_time(text).ok().map(|it| it.as_secs_f64());
        assert_eq!(
            ["90", "1.5m", "90 s", "2H"].map(seconds),
            [90.0, 90.0, 90.0, 7200.0].map(Some)
        );
        assert_eq!(
            ["0", "-1", "soon", "5ms", "inf", ""].map(seconds),
            [None; 6]
        );
    }
}
