//! Headed lists of names and descriptions, wrapped to the terminal, for `list` and `doctor`.

use std::io;

use kroof_core::text::printable;

/// A longer name stands on a line of its own.
const WIDEST_NAME: usize = 28;
const NARROWEST_TEXT: usize = 24;

pub struct Listing {
    text: String,
    rows: usize,
    /// None in a pipe, where an entry stays on one line, for `grep`.
    columns: Option<usize>,
}

impl Default for Listing {
    fn default() -> Self {
        let columns =
            terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        Self {
            text: String::new(),
            rows: 0,
            columns,
        }
    }
}

impl Listing {
    pub fn heading(&mut self, heading: &str) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        self.text += &format!("{gap}{}\n", printable(heading));
    }

    /// A heading and its rows, unless there are none.
    pub fn section<'a>(&mut self, heading: &str, rows: impl Iterator<Item = (&'a str, String)>) {
        let rows: Vec<_> = rows.collect();
        let Some(longest) = rows.iter().map(|row| row.0.len()).max() else {
            return;
        };
        self.heading(heading);
        self.rows += rows.len();
        for (name, description) in rows {
            self.entry(name, longest.min(WIDEST_NAME) + 2, &description);
        }
    }

    pub fn note(&mut self, note: &str) {
        self.entry("", 0, note);
    }

    /// `name` in a column of this `width`, and `description` beside it.
    pub fn entry(&mut self, name: &str, width: usize, description: &str) {
        let room = self.columns.map_or(usize::MAX, |columns| {
            columns.saturating_sub(width + 2).max(NARROWEST_TEXT)
        });
        let mut lines = wrap(&printable(description), room);
        let mut name = printable(name);
        if !name.is_empty() && name.len() + 2 > width {
            match self.columns {
                Some(_) => lines.insert(0, String::new()),
                None => name += "  ",
            }
        }
        for line in lines {
            self.text += format!("  {:width$}{line}", std::mem::take(&mut name)).trim_end();
            self.text.push('\n');
        }
    }

    /// How many rows the sections hold.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn text(self) -> String {
        self.text
    }
}

fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < room => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_wrapped_entries_and_a_pipe_whole_ones() {
        let listed = |columns| {
            let mut listing = Listing {
                columns,
                ..Listing::default()
            };
            listing.section(
                "Head",
                [("name", "one two three four five six \x1b".into())].into_iter(),
            );
            listing.text()
        };
        assert_eq!(
            listed(None),
            format!(
                "Head\n  name  one two three four five six {}\n",
                printable("\x1b")
            )
        );
        assert!(
            listed(Some(32)).starts_with("Head\n  name  one two three four five\n        six ")
        );
    }
}
