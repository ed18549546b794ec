//! Tells how far a comparison has come: on one line of a terminal, or now and then in a log.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use kroof_analysis::diff::{Diff, FIRST_LOOK};
use kroof_analysis::terminal::{Terminal, shorten};
use kroof_analysis::units;
use kroof_core::text::printable;

use crate::stderr::say;

/// A log gets a line for each of so many rounds, and then for one in as many.
const LOGGED: usize = 10;

pub struct Progress {
    /// That of the terminal, if lines can be redrawn.
    width: Option<usize>,
}

impl Progress {
    pub fn new() -> Self {
        say(format!(
            "running both commands in turn, at least {FIRST_LOOK} times each; Ctrl-C gives the answer so far"
        ));
        let can_redraw =
            io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
        Self {
            width: Terminal::of(io::stderr()).width.filter(|_| can_redraw),
        }
    }

    pub fn show(&self, round: usize, elapsed: Duration, diff: &Diff) {
        let change = diff
            .largest_change()
            .map_or(String::new(), |it| format!(": {it}"));
        let line = format!(
            "round {round}, after {}{change}",
            units::seconds(elapsed.as_secs_f64())
        );
        match self.width {
            // The cursor goes back, so that a message replaces the line.
            Some(width) => write(&format!(
                "\x1b[K{}\r",
                shorten(&printable(&line), width - 1)
            )),
            None if round <= LOGGED || round.is_multiple_of(LOGGED) => say(line),
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width.is_some() {
            write("\r\x1b[K");
        }
    }
}

fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
