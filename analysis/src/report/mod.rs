//! The report's sections. The terminal prints them all, and the page shows those that stand still.

mod counters;
pub mod gpu;
pub mod memory;
pub mod overview;
pub mod own_code;
pub mod ranks;
mod tree;

use kroof_core::profile::Profile;

use crate::section::{Detail, Section};
use crate::terminal::Terminal;
use crate::view::View;

/// A longer report drops rows that have no real share of the run.
const MOST_LINES: usize = 78;

/// The report of `profile`.
pub fn render(profile: &Profile, terminal: Terminal, detail: Detail) -> String {
    let view = &View::of(profile);
    let render = |detail| sections(view, terminal, detail).render(&terminal);
    let text = render(detail);
    if detail != Detail::Largest || text.lines().count() <= MOST_LINES {
        return text;
    }
    let briefs = [
        (20, 1),
        (12, 1),
        (8, 1),
        (5, 1),
        (3, 1),
        (3, 2),
        (3, 4),
        (2, 8),
    ];
    let briefs = briefs.map(|(fewest, percent)| Detail::Brief(fewest, percent));
    // Where other sections make it long, cutting the tree to the bone would gain nothing.
    let fitting = briefs
        .into_iter()
        .map(render)
        .find(|it| it.lines().count() <= MOST_LINES);
    fitting.unwrap_or_else(|| render(briefs[0]))
}

fn sections(view: &View, terminal: Terminal, detail: Detail) -> Section {
    Section::from_iter([
        overview::heading(view),
        overview::ending(view, detail),
        overview::findings(view),
        tree::call_tree(view, detail),
        tree::ranking(view, detail),
        own_code::functions(view, detail),
        own_code::courses(view, detail),
        overview::breakdown(view, detail),
        counters::section(view, detail, terminal.width),
        gpu::section(view, detail),
        memory::section(view, detail),
        ranks::section(view, detail),
        overview::components(&view.profile.components),
        overview::warnings(view),
    ])
}
