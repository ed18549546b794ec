//! Short, readable and distinct names for labels.
//!
//! A label that a person chose stays as it is. One that a compiler wrote is demangled and cut down to
//! the functor or function. Where two names would then be equal, each gets the words that tell it apart.

mod demangle;
mod type_name;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::profile::Node;

/// A label of more characters loses its middle.
const LONGEST: usize = 100;
/// The most words that tell a name from its twins; beyond that, a hash does.
const MOST_HINTS: usize = 4;

/// Sets the `name` of every node in `tree` from its `label`.
pub fn assign(tree: &mut Node) {
    let names = changed_names(tree.walk().map(|node| node.label.as_str()).collect());
    tree.walk_mut(|node| {
        node.name
            .clone_from(names.get(&node.label).unwrap_or(&node.label))
    });
}

/// Whether `label` is empty or a type that a compiler wrote, and does not say where its code is.
pub fn lacks_place(label: &str) -> bool {
    let (label, _) = split_ordinal(label);
    let is_type = || demangle::label(label).is_some() || type_name::shorten(label).is_some();
    label.trim().is_empty() || is_type() && !label.contains(type_name::LAMBDA_AT)
}

/// `label` in full, with what a compiler mangled spelt out.
pub fn demangled(label: &str) -> String {
    demangle::label(label).unwrap_or_else(|| label.into())
}

/// Unnamed lambdas that share a label get ` #2`, ` #3` and so on after it. This takes such a label apart;
/// any other has no number.
pub fn split_ordinal(label: &str) -> (&str, Option<u32>) {
    let numbered = label.rsplit_once(" #").and_then(|(shared, digits)| {
        let number: u32 = digits.parse().ok()?;
        let is_unnamed = || shared.is_empty() || type_name::shorten(&demangled(shared)).is_some();
        (number.to_string() == digits && is_unnamed()).then_some((shared, Some(number)))
    });
    numbered.unwrap_or((label, None))
}

/// The name of each of `labels` that is not its own name.
fn changed_names(labels: HashSet<&str>) -> HashMap<String, String> {
    // By short name, and by label without its ordinal: the full name, and the labels with their ordinals.
    let mut twins = BTreeMap::<String, BTreeMap<&str, (String, BTreeSet<_>)>>::new();
    let mut kept = HashSet::with_capacity(labels.len());
    for label in labels {
        let (shared, ordinal) = split_ordinal(label);
        match shorten(shared) {
            Some((short, full)) => {
                let twin = twins.entry(short).or_default().entry(shared);
                twin.or_insert((full, BTreeSet::new()))
                    .1
                    .insert((ordinal, label));
            }
            None => drop(kept.insert(label)),
        }
    }
    let (mut names, mut taken) = (HashMap::new(), HashSet::new());
    for (short, twins) in twins {
        let hints = hints(twins.values().map(|twin| twin.0.as_str()));
        for ((shared, (_, labels)), hints) in twins.iter().zip(hints) {
            let stem = match hints {
                Some(hints) if hints.is_empty() => short.clone(),
                Some(hints) => format!("{short} [{}]", hints.join(", ")),
                None => format!("{short} [{:04x}]", hash(shared)),
            };
            for &(_, label) in labels {
                let mut name = stem.clone() + &label[shared.len()..];
                while kept.contains(name.as_str()) || !taken.insert(name.clone()) {
                    name = format!("{name} [{:04x}]", hash(label));
                }
                names.insert(label.to_owned(), name);
            }
        }
    }
    names
}

/// The short and the full readable form of `label`; none if it is good as it is.
fn shorten(label: &str) -> Option<(String, String)> {
    if label.trim().is_empty() {
        return Some(("(unnamed)".into(), label.into()));
    }
    let full = &demangled(label);
    let short = type_name::shorten(full);
    let short = short.as_deref().unwrap_or(full);
    match without_middle(short, LONGEST) {
        Some(cut) => Some((cut, full.into())),
        None => (short != label).then(|| (short.into(), full.into())),
    }
}

fn without_middle(text: &str, longest: usize) -> Option<String> {
    text.char_indices().nth(longest)?;
    let (head, _) = text.char_indices().nth(longest / 2)?;
    let (tail, _) = text.char_indices().nth_back(longest / 4)?;
    Some(format!("{}…{}", &text[..head], &text[tail..]))
}

/// For each text, the words at which it parts from the others; none where a few words do not do.
fn hints<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Option<Vec<String>>> {
    let split = |text: &'a str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect()
    };
    let words: Vec<Vec<&str>> = texts.map(split).collect();
    let mut hints = vec![Some(Vec::new()); words.len()];
    let mut pending = vec![((0..words.len()).collect::<Vec<_>>(), 0)];
    while let Some((group, depth)) = pending.pop() {
        if group.len() < 2 {
            continue;
        }
        let longest = group
            .iter()
            .map(|&text| words[text].len())
            .max()
            .unwrap_or(0);
        let differ_at = |&at: &usize| {
            group
                .iter()
                .any(|&text| words[text].get(at) != words[group[0]].get(at))
        };
        let Some(at) = (0..longest).find(differ_at).filter(|_| depth < MOST_HINTS) else {
            group.iter().for_each(|&text| hints[text] = None);
            continue;
        };
        let mut branches: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for text in group {
            let word = words[text].get(at).copied();
            branches.entry(word).or_default().push(text);
            if let (Some(hints), Some(word)) = (&mut hints[text], word) {
                hints.push(without_middle(word, LONGEST / 3).unwrap_or_else(|| word.into()));
            }
        }
        pending.extend(branches.into_values().map(|branch| (branch, depth + 1)));
    }
    hints
}

/// FNV-1a, which is the same in every run and release.
fn hash(label: &str) -> u16 {
    let hash = label.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    (hash ^ hash >> 16) as u16
}

#[cfg(test)]
mod tests;
