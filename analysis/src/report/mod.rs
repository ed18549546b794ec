//! The report's sections. The terminal prints them all, and the page shows those that stand still.

mod counters;
pub mod gpu;
pub mod memory;
pub mod overview;
pub mod own_code;
pub mod ranks;
mod tree;

use kroof_core::profile::Profile;

use crate::section::Detail::{self, Brief};
use crate::section::Section;
use crate::terminal::Terminal;
use crate::view::View;

/// A longer report drops rows that have no real share of the run.
const MOST_LINES: usize = 78;

/// Ever shorter forms of a long report.
const BRIEFS: [Detail; 8] = [
    Brief(20, 1),
    Brief(12, 1),
    Brief(8, 1),
    Brief(5, 1),
    Brief(3, 1),
    Brief(3, 2),
    Brief(3, 4),
    Brief(2, 8),
];

/// The report of `profile`.
pub fn render(profile: &Profile, terminal: Terminal, detail: Detail) -> String {
    let view = &View::of(profile);
    let opening = Section::from_iter([
        overview::heading(view),
        overview::ending(view, detail),
        overview::findings(view),
    ]);
    let render = |detail| {
        Section::from_iter([opening.clone(), body(view, terminal, detail)]).render(&terminal)
    };
    let fits = |text: &str| text.lines().count() <= MOST_LINES;
    let text = render(detail);
    if detail != Detail::Largest || fits(&text) {
        return text;
    }
    let longest_that_fits = BRIEFS.partition_point(|&brief| !fits(&render(brief)));
    // Where other sections make it long, cutting the tree to the bone would gain nothing.
    render(*BRIEFS.get(longest_that_fits).unwrap_or(&BRIEFS[0]))
}

fn body(view: &View, terminal: Terminal, detail: Detail) -> Section {
    Section::from_iter([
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
