//! What the terminal and the page both say of a run as a whole.

use std::collections::HashMap;

use kroof_core::profile::{Node, Profile};

use crate::terminal::shorten;
use crate::times::{Breakdown, is_slowed};
use crate::units;

const LONGEST_PLACE: usize = 1000;

/// The short name of each label in a tree.
#[derive(Debug)]
pub struct Names<'a>(HashMap<&'a str, &'a str>);

impl<'a> Names<'a> {
    /// Those of `root` and all beneath it.
    pub fn of(root: &'a Node) -> Self {
        Self(
            root.walk()
                .map(|node| (&*node.label, &*node.name))
                .collect(),
        )
    }

    /// The name of `label`, or the label itself if the tree does not have it.
    pub fn get<'b>(&'b self, label: &'b str) -> &'b str {
        self.0.get(label).copied().unwrap_or(label)
    }

    /// Nested calls, outermost first, as one line.
    pub fn place(&self, labels: &[String]) -> String {
        let names: Vec<_> = labels.iter().map(|label| self.get(label)).collect();
        shorten(&names.join(" > "), LONGEST_PLACE)
    }
}

/// How long the run took; with several ranks, the longest of them.
pub fn run_seconds(profile: &Profile, parts: &Breakdown) -> f64 {
    let ranks = profile.ranks.iter().flat_map(|ranks| &ranks.each);
    let longest = ranks.map(|rank| rank.seconds).reduce(f64::max);
    longest.unwrap_or(parts.run)
}

/// What a reader must know of the run's times, a sentence each.
pub fn caveats(profile: &Profile, parts: &Breakdown) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(ranks) = profile.ranks.as_ref().filter(|ranks| ranks.count > 1) {
        lines.push(format!(
            "Calls and times are sums over the {} ranks.",
            ranks.count
        ));
    }
    if parts.share(parts.tool) >= 0.001 {
        let tool = units::seconds(parts.tool);
        lines.push(format!(
            "Times leave out the {tool} that kroof's components took."
        ));
    }
    if profile.tree.walk().any(is_slowed) {
        lines.push("Where a time has a ~, counting slowed every call, so it is too long; so are the totals around it.".into());
    }
    for (backend, timing) in &profile.metadata.timing {
        if timing == "launch" {
            lines.push(format!("The times of {backend} kernels are only those of their launches; KROOF_FENCE=on times the kernels."));
        }
    }
    lines
}

/// Why the profile ends before the run's end; none if it is complete.
pub fn incomplete(profile: &Profile) -> Option<String> {
    (!profile.complete).then(|| match profile.ended_by.as_str() {
        "checkpoint" => {
            "this is a checkpoint of a program that is still running, or was killed outright".into()
        }
        "exit" => "the program called exit without Kokkos::finalize".into(),
        other => format!("the run was ended by {other}"),
    })
}
