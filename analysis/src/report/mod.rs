//! The report's sections. The terminal prints them all, and the page shows those that stand still.

mod counters;
pub mod gpu;
pub mod memory;
pub mod overview;
pub mod ranks;
mod tree;

use kroof_core::profile::Profile;

use crate::section::{Detail, Section};
use crate::terminal::Terminal;
use crate::view::View;

/// The report of `profile`.
pub fn render(profile: &Profile, terminal: Terminal, detail: Detail) -> String {
    let view = &View::of(profile);
    let sections = [
        overview::heading(view),
        overview::ending(view, detail),
        overview::findings(view),
        tree::call_tree(view, detail),
        tree::ranking(view, detail),
        overview::breakdown(view, detail),
        counters::section(view, detail, terminal.width),
        gpu::section(view, detail),
        memory::section(view, detail),
        ranks::section(view, detail),
        overview::components(&profile.components),
        overview::warnings(view),
    ];
    Section::from_iter(sections).render(&terminal)
}
