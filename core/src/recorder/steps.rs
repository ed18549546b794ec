//! Regions whose labels differ only by numbers, such as `step 1041`, share one node: `step #`.

use std::collections::{HashMap, HashSet};

use crate::profile::{Kind, Metric, Node, Note, TOOL_TIME, WALL_TIME};

/// So many labels of one family get nodes of their own, as the levels of a multigrid should.
const MOST_MEMBERS: u8 = 8;
/// A smaller family is folded too if it has this many, of which none came twice.
const LEAST_STEPS: usize = 6;
const NUMBER: u8 = b'#';

/// Writes `label` with `#` for its numbers to `pattern`, and returns whether it had any.
///
/// Digits that end a word, as in `RK4`, count only where there is no other number.
fn write_pattern(label: &[u8], pattern: &mut Vec<u8>) -> bool {
    [false, true].into_iter().any(|ends_of_words| {
        pattern.clear();
        let (mut at, mut found) = (0, false);
        while let Some(&byte) = label.get(at) {
            let length = number_length(&label[at..]);
            let is_letter = |at: usize| label.get(at).is_some_and(u8::is_ascii_alphabetic);
            let is_in_word =
                is_letter(at + length) || !ends_of_words && is_letter(at.wrapping_sub(1));
            let is_number = length > 0 && !is_in_word || byte == NUMBER;
            match is_number {
                true if pattern.last() == Some(&NUMBER) => {}
                true => pattern.push(NUMBER),
                false => pattern.extend_from_slice(&label[at..at + length.max(1)]),
            }
            (at, found) = (at + length.max(1), found | is_number);
        }
        found
    })
}

/// The length of the number that `text` begins with, such as `12` or `1.5e-3`.
fn number_length(text: &[u8]) -> usize {
    let digits = |from: usize| {
        text[from..]
            .iter()
            .take_while(|it| it.is_ascii_digit())
            .count()
    };
    let mut length = digits(0);
    for marks in [&[&b"."[..]][..], &[b"e-", b"e+", b"E-", b"E+"]] {
        let mark = marks
            .iter()
            .find(|mark| length > 0 && text[length..].starts_with(mark));
        if let Some(after) = mark
            .map(|mark| length + mark.len())
            .filter(|&at| digits(at) > 0)
        {
            length = after + digits(after);
        }
    }
    length
}

/// The numbered regions that one thread has seen.
#[derive(Debug, Default)]
pub(super) struct Families {
    /// By the pattern, followed by the parent's id.
    members: HashMap<Box<[u8]>, u8>,
    key: Vec<u8>,
}

impl Families {
    /// Notes a new `label` beneath `parent`, and returns the label that it has to share, if any.
    /// There are never more families than `nodes`, whose memory is bounded.
    pub fn admit(&mut self, parent: u32, label: &[u8], nodes: usize) -> Option<&[u8]> {
        let has_room = self.members.len() < nodes;
        write_pattern(label, &mut self.key).then_some(())?;
        let length = self.key.len();
        self.key.extend(parent.to_le_bytes());
        match self.members.get_mut(&self.key[..]) {
            Some(&mut MOST_MEMBERS) => return Some(&self.key[..length]),
            Some(members) => *members += 1,
            None => self
                .members
                .extend(has_room.then(|| (self.key[..].into(), 1))),
        }
        None
    }
}

/// Gives the first members of each family of steps in `node` the label of the rest.
fn relabel(node: &mut Node) -> f64 {
    let mut families: HashMap<Vec<u8>, Vec<&mut Node>> = HashMap::new();
    for child in node
        .children
        .iter_mut()
        .filter(|it| it.kind == Kind::Region)
    {
        let mut pattern = Vec::new();
        if write_pattern(child.label.as_bytes(), &mut pattern) {
            families.entry(pattern).or_default().push(child);
        }
    }
    let mut charged = 0.0;
    for (pattern, mut members) in families {
        let labels: HashSet<_> = members.iter().map(|it| &it.label).collect();
        let is_each_once = labels.len() == members.len() && members.iter().all(|it| it.calls == 1);
        if labels.len() > MOST_MEMBERS.into() || labels.len() >= LEAST_STEPS && is_each_once {
            let label = String::from_utf8_lossy(&pattern);
            members
                .iter_mut()
                .for_each(|it| it.label = label.to_string());
            charged += share_native_times(&mut members).iter().sum::<f64>();
        }
    }
    charged
}

/// The first steps have paths of their own, on which a kernel's only call may have been slowed by
/// counting. Those of the other `twins` tell by how much. Returns what that adds to the tool time of each.
fn share_native_times(twins: &mut [&mut Node]) -> Vec<f64> {
    let size = |node: &Node| Some(node.work.as_ref()?.instructions? / node.calls as f64);
    let native = twins
        .iter()
        .find_map(|it| it.native_time()?.mean.zip(size(it)));
    let mut charged = vec![0.0; twins.len()];
    for (node, charged) in twins.iter_mut().zip(&mut charged) {
        let is_slowed =
            node.kind.is_kernel() && node.native_time().is_some_and(|it| it.mean.is_none());
        if let Some(((mean, usual), size)) =
            native.filter(|it| is_slowed && it.1 > 0.0).zip(size(node))
        {
            let seconds = mean * node.calls as f64 * size / usual;
            *charged = (node.own(WALL_TIME) - node.tool_seconds() - seconds).max(0.0);
            *tool_time(node).exclusive.get_or_insert(0.0) += *charged;
            if let Some(work) = &mut node.work {
                work.seconds = work.seconds.map(|it| it.min(seconds));
                work.notes.retain(|&it| it != Note::TimedWhileCounted);
                work.estimate = !work.notes.is_empty();
            }
        }
    }
    let mut children: HashMap<_, (Vec<usize>, Vec<&mut Node>)> = HashMap::new();
    for (place, node) in twins.iter_mut().enumerate() {
        for child in &mut node.children {
            let (parents, twins) = children
                .entry((child.kind, child.label.clone()))
                .or_default();
            parents.push(place);
            twins.push(child);
        }
    }
    for (parents, mut twins) in children.into_values() {
        parents
            .into_iter()
            .zip(share_native_times(&mut twins))
            .for_each(|(parent, more)| charged[parent] += more);
    }
    twins
        .iter_mut()
        .zip(&charged)
        .for_each(|(node, &seconds)| charge(node, seconds));
    charged
}

fn tool_time(node: &mut Node) -> &mut Metric {
    node.metrics
        .entry(TOOL_TIME.into())
        .or_insert(Metric::of_total(0.0))
}

fn charge(node: &mut Node, seconds: f64) {
    if seconds > 0.0 {
        let time = tool_time(node);
        *time.total.get_or_insert(0.0) += seconds;
        time.mark_estimate("it includes how much longer the counted calls took than the others");
    }
}

/// Folds the steps in `node` and beneath it. Returns what that adds to its tool time.
pub(super) fn fold(node: &mut Node) -> f64 {
    let mut charged = relabel(node);
    // Steps inside steps become siblings only as their parents are joined.
    node.join_children();
    charged += node.children.iter_mut().map(fold).sum::<f64>();
    charge(node, charged);
    charged
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_give_way_and_names_keep_their_digits() {
        for (label, expected) in [
            ("step 1041", Some("step #")),
            ("step1041", Some("step#")),
            ("step #17", Some("step #")),
            ("RK4 step_007, t=1.5e-03.", Some("RK4 step_#, t=#.")),
            ("RK4 step #", Some("RK4 step #")),
            ("12: solve3d", Some("#: solve3d")),
            ("solve3d", None),
        ] {
            let mut pattern = Vec::new();
            let found = super::write_pattern(label.as_bytes(), &mut pattern);
            assert_eq!(found.then_some(&pattern[..]), expected.map(str::as_bytes));
        }
    }
}
