//! `kroof explain`: why and where the kernels of a program, or of saved profiles, are slow.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use kroof_analysis::explain::{KernelPattern, in_detail, overview};
use kroof_analysis::section::Section;
use kroof_analysis::terminal::Terminal;
use kroof_components::{GPU_BRIEF, GPU_MINOR_SECONDS};

use super::report::newest;
use super::roofline::{self, Study};
use crate::launch::make_writable;
use crate::stderr::{say, shown};

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(
    override_usage = "kroof explain [OPTIONS] -- <COMMAND>...\n       kroof explain [-o <DIR>] [--kernel <PATTERN>] <PATH>...",
    mut_arg("output", |arg| arg.help(
        "The folder for the results [default: a new one under kroof-output/, or that of the saved profiles]"
    ))
)]
pub struct Args {
    /// Show the kernels that match this regular expression, with all of their lines and Views
    #[arg(short, long, value_name = "PATTERN")]
    kernel: Option<KernelPattern>,
    #[command(flatten)]
    subject: roofline::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { kernel, subject } = &args;
    if subject.has_program() {
        // Only the kernels that matter are explained, unless the user asks for others.
        let brief = [(GPU_BRIEF.name, "on"), (GPU_MINOR_SECONDS.name, "0.4")];
        let is_brief = kernel.is_none() && brief.iter().all(|it| std::env::var_os(it.0).is_none());
        return subject.profile(if is_brief { &brief } else { &[] }, |study, finished, _| {
            // A slip in the pattern must not waste the run.
            let (text, slip) = match explanation(study, kernel.as_ref()) {
                Ok(text) => (text, None),
                Err(slip) => (overview(&study.roofline, &study.conditions), Some(slip)),
            };
            let text = text.render(&Terminal::of(io::stderr()));
            let _ = io::stderr().write_all(format!("\n{text}\n").as_bytes());
            slip.into_iter().for_each(say);
            let folder = shown(&finished.folder);
            say(format!(
                "saved in {folder}; `kroof explain {folder}` shows this again"
            ));
        });
    }
    let run = newest(&subject.paths)?;
    // Someone else's folder can be explained too, without the files.
    let beside = || Some(run.folder()).filter(|it| make_writable(it).is_ok());
    let folder = subject.output.as_deref().or_else(beside);
    let study = subject.study_saved(&run, folder)?;
    let text = explanation(&study, kernel.as_ref()).map_err(|slip| anyhow!(slip))?;
    io::stdout().write_all(text.render(&Terminal::of(io::stdout())).as_bytes())?;
    folder.into_iter().for_each(roofline::say_where);
    Ok(ExitCode::SUCCESS)
}

fn explanation(study: &Study, kernel: Option<&KernelPattern>) -> Result<Section, String> {
    let Study {
        roofline,
        conditions,
    } = study;
    Ok(match kernel {
        Some(pattern) => in_detail(roofline, conditions, &pattern.choose(roofline)?),
        None => overview(roofline, conditions),
    })
}
