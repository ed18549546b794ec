//! Runs either command once, out of sight, and reads its profile.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kroof_analysis::diff::Sample;
use kroof_analysis::runs::newest_run;
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use crate::launch::{Finished, Input, Launch, hold_stop_signals, make_writable};
use crate::resolve::{Reader, SourceArgs};
use crate::stderr::shown;

const SIDES: [&str; 2] = ["before", "after"];
/// So much of a failed command's output is shown.
const LAST_LINES: usize = 20;
const LAST_BYTES: u64 = 8 << 10;

pub enum Outcome {
    Measured(Box<Sample>),
    /// A signal asked for the end, during this run or before it.
    Stopped(Option<Finished>),
}

pub struct Runner<'a> {
    launch: Launch<'a>,
    commands: [&'a [OsString]; 2],
    folder: PathBuf,
    /// Holds the folder, unless the profiles are to be kept.
    scratch: Option<TempDir>,
    runs: [usize; 2],
    input: Input,
    reader: Reader,
    stops: Signals,
}

impl<'a> Runner<'a> {
    pub fn new(
        launch: Launch<'a>,
        commands: [&'a [OsString]; 2],
        output: Option<&Path>,
    ) -> Result<Self> {
        let stops = hold_stop_signals().context("cannot watch for signals")?;
        let (folder, scratch) = match output {
            Some(folder) => (folder.to_owned(), None),
            None => {
                // In the working folder, which every node of a job can reach.
                let mut builder = tempfile::Builder::new();
                builder.prefix(".kroof-compare-");
                let scratch = builder.tempdir_in(".").or_else(|_| builder.tempdir());
                let scratch =
                    scratch.context("cannot make a folder for the profiles; name one with -o")?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        for side in SIDES.map(|side| folder.join(side)) {
            if fs::read_dir(&side).is_ok_and(|mut entries| entries.next().is_some()) {
                bail!(
                    "{} holds earlier runs; remove it, or name another folder with -o",
                    shown(&side)
                );
            }
        }
        Ok(Self {
            launch,
            commands,
            folder,
            scratch,
            runs: [0; 2],
            input: Input::mark(),
            reader: Reader::new(SourceArgs::default()),
            stops,
        })
    }

    pub fn run(&mut self, side: usize) -> Result<Outcome> {
        if self.stops.pending().next().is_some() {
            return Ok(Outcome::Stopped(None));
        }
        self.runs[side] += 1;
        let folder = self.folder.join(SIDES[side]);
        make_writable(&folder)?;
        let (log, output) = (
            folder.join("output.txt"),
            folder.join(self.runs[side].to_string()),
        );
        let file = File::create(&log).with_context(|| format!("cannot write {}", shown(&log)))?;
        self.input.rewind();
        let finished = Launch {
            command: self.commands[side],
            output: Some(&output),
            log: Some(&file),
            ..self.launch
        }
        .run()?;
        if finished.was_told_to_stop() || self.stops.pending().next().is_some() {
            let _ = fs::remove_dir_all(&output);
            return Ok(Outcome::Stopped(Some(finished)));
        }
        if !finished.succeeded() || finished.profiles.is_empty() {
            let what = match finished.succeeded() {
                true => "left no profile".into(),
                false => format!("failed ({})", finished.status()),
            };
            let words: Vec<_> = self.commands[side].iter().map(shown).collect();
            bail!(
                "run {} of `{}` {what}, so nothing is compared{}",
                self.runs[side],
                words.join(" "),
                last_lines(&log)
            );
        }
        let (run, _) = newest_run(&finished.profiles)?;
        let sample = Sample::of(&self.reader.load(&run)?);
        if self.scratch.is_some() {
            let _ = fs::remove_dir_all(&output);
        }
        Ok(Outcome::Measured(Box::new(sample)))
    }
}

/// The end of `log`, as the end of a message.
fn last_lines(log: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(LAST_BYTES),
        ))?;
        file.read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    match &lines[lines.len().saturating_sub(LAST_LINES)..] {
        [] => String::new(),
        last => format!(". Its output ended with:\n  {}", last.join("\n  ")),
    }
}
