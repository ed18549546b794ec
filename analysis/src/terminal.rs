//! Text that suits where it goes: a terminal of some width, or a pipe.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use kroof_core::text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Where text goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Terminal {
    /// Its columns. In a pipe there is no limit, and no line is broken.
    pub width: Option<usize>,
    /// Whether it may be sent escape sequences for emphasis.
    pub styled: bool,
}

impl Terminal {
    /// Nothing can be laid out in fewer columns.
    const NARROWEST: usize = 20;

    /// What `stream` leads to. `COLUMNS` overrides the width; `NO_COLOR` and `TERM=dumb` forbid emphasis.
    pub fn of(stream: impl AsFd + IsTerminal) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let given = variable("COLUMNS")
            .and_then(|columns| columns.trim().parse().ok())
            .filter(|&columns| columns > 0);
        let width = given.or_else(|| {
            terminal_size::terminal_size_of(&stream).map(|(width, _)| usize::from(width.0))
        });
        let styled = stream.is_terminal()
            && variable("NO_COLOR").is_none()
            && variable("TERM").as_deref() != Some("dumb");
        Self {
            width: width.map(|width| width.max(Self::NARROWEST)),
            styled,
        }
    }

    /// `text` as the emphasised lines of a heading, made printable.
    pub fn heading(&self, text: &str) -> String {
        self.paragraph("", text)
            .lines()
            .map(|line| self.bold(line) + "\n")
            .collect()
    }

    /// `text` made printable and broken into lines. `lead`, such as `"- "`, begins the first and indents the rest.
    pub fn paragraph(&self, lead: &str, text: &str) -> String {
        let room = self
            .width
            .map_or(usize::MAX, |width| width.saturating_sub(lead.width()));
        let indent = " ".repeat(lead.width());
        let lines = wrap(&printable(text), room).into_iter().enumerate();
        lines
            .map(|(number, line)| format!("{}{line}\n", if number == 0 { lead } else { &indent }))
            .collect()
    }

    pub(crate) fn bold(&self, text: &str) -> String {
        if self.styled {
            format!("\x1b[1m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    }
}

/// Breaks `text` into one or more lines of `width` columns, at spaces or punctuation where it can.
pub(crate) fn wrap(mut text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    loop {
        let end =
            fitting_bytes(text.chars(), width).max(text.chars().next().map_or(0, char::len_utf8));
        if end == text.len() {
            lines.push(text.to_owned());
            return lines;
        }
        let space = text[..end + usize::from(text[end..].starts_with(' '))]
            .rfind(' ')
            .filter(|&at| at > 0);
        let joint = text[..end]
            .rfind([':', '<', '/', '_', ','])
            .filter(|&at| 2 * at >= end);
        let end = joint.map_or(end, |at| at + 1);
        lines.push(text[..space.unwrap_or(end)].to_owned());
        text = &text[space.map_or(end, |at| at + 1)..];
        if text.is_empty() {
            return lines;
        }
    }
}

/// `text` in at most `width` columns, without its middle if need be.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let (head, tail) = (
        fitting_bytes(text.chars(), room - room / 2),
        fitting_bytes(text.chars().rev(), room / 2),
    );
    format!(
        "{}…{}",
        &text[..head],
        &text[(text.len() - tail).max(head)..]
    )
}

/// The length of as many of `characters` as fit in `width` columns.
fn fitting_bytes(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paragraphs_break_at_spaces_and_only_in_a_terminal() {
        let narrow = Terminal {
            width: Some(12),
            styled: false,
        };
        assert_eq!(
            narrow.paragraph("- ", "alpha beta gamma 核核核核核核"),
            "- alpha beta\n  gamma\n  核核核核核\n  核\n"
        );
        assert_eq!(
            Terminal::default().paragraph("", "alpha beta\x1b"),
            "alpha beta\\u{1b}\n"
        );
    }

    #[test]
    fn shortening_keeps_both_ends() {
        assert_eq!(shorten("abcdefghij", 5), "ab…ij");
        assert_eq!(shorten("核核核核", 5), "核…核");
    }
}
