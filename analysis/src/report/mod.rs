//! The report in the terminal.

mod counters;
mod gpu;
mod overview;
mod ranks;
mod tree;

use kroof_core::profile::{Kind, Node, Profile};

pub use self::ranks::render_ranks;
use crate::table::Table;
use crate::terminal::Terminal;
use crate::times::{self, Breakdown, Entry};
use crate::{memory_text, units};

/// How much of a large profile to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The largest rows of each table.
    Largest,
    /// Every row.
    All,
}

/// The report of `profile`.
pub fn render(profile: &Profile, terminal: Terminal, detail: Detail) -> String {
    let report = Report::new(profile, terminal, detail);
    let sections = [
        overview::heading(&report),
        overview::ending(&report),
        overview::findings(&report),
        tree::call_tree(&report),
        tree::ranking(&report),
        overview::breakdown(&report),
        counters::section(&report),
        gpu::section(&report),
        memory_text::section(profile, &terminal, report.rows(memory_text::TERMINAL_ROWS)),
        ranks::section(&report),
        overview::components(&report),
        overview::warnings(&report),
    ];
    sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// What the sections share.
struct Report<'a> {
    profile: &'a Profile,
    terminal: Terminal,
    detail: Detail,
    parts: Breakdown,
    ranking: Vec<Entry>,
}

impl<'a> Report<'a> {
    fn new(profile: &'a Profile, terminal: Terminal, detail: Detail) -> Self {
        Self {
            profile,
            terminal,
            detail,
            parts: Breakdown::of(&profile.tree),
            ranking: times::ranking(&profile.tree),
        }
    }

    /// How many rows a table gets that usually has `usual`.
    fn rows(&self, usual: usize) -> usize {
        if self.detail == Detail::All {
            usize::MAX
        } else {
            usual
        }
    }

    fn share(&self, seconds: f64) -> String {
        units::percent(self.parts.share(seconds))
    }

    fn line(&self, text: &str) -> String {
        self.terminal.paragraph("", text)
    }

    /// A table beneath its heading, or nothing if it has no rows.
    fn table(&self, heading: &str, table: &Table) -> String {
        if table.is_empty() {
            String::new()
        } else {
            self.terminal.heading(heading) + &table.render(&self.terminal)
        }
    }

    /// Says that a table shows only `shown` of `all` rows, if it does.
    fn rest(&self, shown: usize, all: usize) -> String {
        if all > shown {
            self.line(&format!(
                "… and {} more; `kroof report --all` shows them.",
                all - shown
            ))
        } else {
            String::new()
        }
    }
}

/// A cell for `value`, which is empty where there is none.
fn cell(value: Option<f64>, spell: fn(f64) -> String) -> String {
    value.map(spell).unwrap_or_default()
}

/// What a ranking calls a node: a region stands there only for its own code.
pub(crate) fn title(node: &Node) -> String {
    match node.kind {
        Kind::Root | Kind::Region if node.folded => format!("{} (folded)", node.name),
        Kind::Root | Kind::Region => format!("{} (own code)", node.name),
        _ => node.name.clone(),
    }
}

/// A node's kind, in few columns.
pub(crate) fn kind(node: &Node) -> &'static str {
    node.kind.as_str().trim_start_matches("parallel_")
}
