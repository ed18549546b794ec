//! Which label of one build is which of another, when an edit has changed labels in passing.
//!
//! Labels that differ only in their position, a line or a lambda's number, are a family. Two families are
//! paired if they are equal, or else if they alone differ in their types. Their members are then paired
//! as far as the evidence leaves one way to do it.

mod pattern;

use std::collections::{BTreeMap, HashMap, HashSet};

use kroof_core::names::demangled;
use kroof_core::profile::{Kind, Profile};

use self::pattern::{Pattern, without_types};

type Key = (Kind, String);

/// What is compared: a program may be renamed, and a kernel may become a reduction.
pub(crate) fn key(kind: Kind, label: &str) -> Key {
    match kind {
        Kind::Root => (kind, String::new()),
        _ if kind.is_kernel() => (Kind::ParallelFor, label.into()),
        _ => (kind, label.into()),
    }
}

/// The labels of one run, in order of first appearance.
#[derive(Debug, Clone)]
pub(crate) struct Labels(Vec<Use>);

/// How a run uses a label.
#[derive(Debug, Clone)]
struct Use {
    key: Key,
    /// The label around its first place.
    parent: String,
    /// Those of one rank.
    calls: u64,
}

impl Labels {
    pub fn of(profile: &Profile) -> Self {
        let (mut uses, mut places) = (Vec::<Use>::new(), HashMap::new());
        let mut pending = vec![(&profile.tree, &profile.tree)];
        while let Some((node, parent)) = pending.pop() {
            pending.extend(node.children.iter().rev().map(|child| (child, node)));
            let place = *places
                .entry(key(node.kind, &node.label))
                .or_insert_with_key(|own| {
                    let (_, parent) = key(parent.kind, &parent.label);
                    uses.push(Use {
                        key: own.clone(),
                        parent,
                        calls: 0,
                    });
                    uses.len() - 1
                });
            uses[place].calls = uses[place].calls.saturating_add(node.calls);
        }
        let ranks = profile.ranks.as_ref().map_or(1, |ranks| ranks.count.max(1));
        uses.iter_mut().for_each(|it| it.calls /= u64::from(ranks));
        Self(uses)
    }
}

struct Member<'a> {
    used: &'a Use,
    pattern: Pattern,
    /// Its place in the order of first appearance.
    order: usize,
}

impl Member<'_> {
    /// What an edit that only moves code leaves as it was.
    fn habits(&self) -> (u64, String) {
        (
            self.used.calls,
            without_types(&Pattern::of(&self.used.parent).text),
        )
    }
}

/// By kind and pattern; the members in order of position.
type Families<'a> = BTreeMap<Key, Vec<Member<'a>>>;

fn families<'a>(runs: impl Iterator<Item = &'a Labels>) -> Families<'a> {
    let (mut families, mut seen) = (Families::new(), HashSet::new());
    let uses = runs
        .flat_map(|run| &run.0)
        .filter(|it| seen.insert(&it.key));
    for (order, used) in uses.enumerate() {
        let pattern = Pattern::of(&used.key.1);
        let family = families.entry((used.key.0, pattern.text.clone()));
        family.or_default().push(Member {
            used,
            pattern,
            order,
        });
    }
    for members in families.values_mut() {
        members.sort_by(|a, b| {
            (&a.pattern.position, &a.used.key).cmp(&(&b.pattern.position, &b.used.key))
        });
    }
    families
}

/// The labels that an edit has changed. Any other is the same on both sides.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Pairing {
    /// None for a label that has several possible successors, or whose text has gone to other code.
    later: HashMap<Key, Option<String>>,
    earlier: HashMap<Key, String>,
    doubtful: HashSet<Key>,
}

impl Pairing {
    /// That of the runs before an edit and those after it.
    pub fn of<'a>(sides: [impl Iterator<Item = &'a Labels>; 2]) -> Self {
        let sides = sides.map(families);
        let mut kin = BTreeMap::<Key, [Vec<&Key>; 2]>::new();
        for (side, families) in sides.iter().enumerate() {
            for family in families.keys() {
                kin.entry((family.0, without_types(&family.1))).or_default()[side].push(family);
            }
        }
        let mut pairing = Self::default();
        for [earlier, later] in kin.values() {
            for &family in earlier {
                let successor = match (earlier.len(), &later[..]) {
                    (1, &[only]) => only,
                    _ => family,
                };
                if let Some(successors) = sides[1].get(successor) {
                    pairing.add(&sides[0][family], successors);
                }
            }
        }
        pairing
    }

    fn add(&mut self, before: &[Member], after: &[Member]) {
        let clear = in_place(before, after)
            .or_else(|| by_habits(before, after))
            .or_else(|| in_order(before, after));
        let is_clear = clear.is_some();
        let places = clear.unwrap_or_else(|| above_the_edit(before, after));
        let has_spare = places.iter().flatten().count() < after.len();
        for (member, place) in before.iter().zip(places) {
            let (key, successor) = (&member.used.key, place.map(|place| &after[place].used.key));
            if successor == Some(key) {
                continue;
            }
            self.later
                .insert(key.clone(), successor.map(|it| it.1.clone()));
            match successor {
                // Some other tools demangle labels, which is no change.
                Some(successor) if demangled(&successor.1) == demangled(&key.1) => {}
                Some(successor) => drop(self.earlier.insert(successor.clone(), key.1.clone())),
                None if !is_clear && has_spare => drop(self.doubtful.insert(key.clone())),
                None => {}
            }
        }
    }

    /// What an earlier `label` is called later; none if it must not be paired.
    pub fn later<'a>(&'a self, kind: Kind, label: &'a str) -> Option<&'a str> {
        self.later
            .get(&key(kind, label))
            .map_or(Some(label), Option::as_deref)
    }

    /// What a later `label` was called, if it has changed.
    pub fn earlier(&self, kind: Kind, label: &str) -> Option<&str> {
        self.earlier.get(&key(kind, label)).map(String::as_str)
    }

    /// Whether an earlier `label` is unpaired because it could be one of several.
    pub fn is_doubtful(&self, kind: Kind, label: &str) -> bool {
        self.doubtful.contains(&key(kind, label))
    }
}

/// For each earlier member of a family, the place of its successor.
type Successors = Vec<Option<usize>>;

fn each_to_each(members: &[Member]) -> Successors {
    (0..members.len()).map(Some).collect()
}

/// The positions are as they were, and the calls do not show that lambdas have changed places.
fn in_place(before: &[Member], after: &[Member]) -> Option<Successors> {
    let pairs = || before.iter().zip(after);
    let has_ties = before
        .windows(2)
        .any(|it| it[0].pattern.position == it[1].pattern.position);
    let is_same = |(a, b): (&Member, &Member)| {
        a.used.key == b.used.key || !has_ties && a.pattern.position == b.pattern.position
    };
    let may_be_swapped =
        || !before[0].pattern.has_line && pairs().any(|(a, b)| a.used.calls != b.used.calls);
    (before.len() == after.len() && pairs().all(is_same)).then(|| {
        let swapped = may_be_swapped().then(|| by_habits(before, after));
        swapped.flatten().unwrap_or_else(|| each_to_each(before))
    })
}

/// Each member of the smaller side has habits that one member on either side has.
fn by_habits(before: &[Member], after: &[Member]) -> Option<Successors> {
    let mut places = HashMap::<_, [Vec<usize>; 2]>::new();
    for (side, members) in [before, after].into_iter().enumerate() {
        for (place, member) in members.iter().enumerate() {
            places.entry(member.habits()).or_default()[side].push(place);
        }
    }
    let mut successors = vec![None; before.len()];
    for [earlier, later] in places.values() {
        if let (&[earlier], &[later]) = (&earlier[..], &later[..]) {
            successors[earlier] = Some(later);
        }
    }
    let paired = successors.iter().flatten().count();
    (paired == before.len().min(after.len())).then_some(successors)
}

/// As many members have moved, and kept their order in the source and in the run, and their habits.
fn in_order(before: &[Member], after: &[Member]) -> Option<Successors> {
    if let ([earlier], [later]) = (before, after) {
        let (earlier, later) = (earlier.habits(), later.habits());
        return (earlier.0 == later.0 || earlier.1 == later.1).then(|| each_to_each(before));
    }
    let launches = |members: &[Member]| {
        let mut places: Vec<usize> = (0..members.len()).collect();
        places.sort_by_key(|&place| members[place].order);
        places
    };
    let pairs = || before.iter().zip(after);
    let is_alike =
        launches(before) == launches(after) && pairs().all(|(a, b)| a.habits() == b.habits());
    // A number on both sides may be a kernel that stayed, while one before it went and one after it came.
    let later: HashMap<_, _> = (0..)
        .zip(after)
        .map(|(place, it)| (&it.pattern.position, place))
        .collect();
    let is_contested = (0..).zip(before).any(|(place, it)| {
        later
            .get(&it.pattern.position)
            .is_some_and(|&it| it != place)
    });
    let shifts: HashSet<_> = pairs()
        .map(|(a, b)| b.pattern.position[0].wrapping_sub(a.pattern.position[0]))
        .collect();
    let is_shifted = before[0].pattern.has_file() && shifts.len() == 1;
    (is_alike && (!is_contested || is_shifted)).then(|| each_to_each(before))
}

/// Failing those, a label with a line is itself, as long as no line above it has gone.
fn above_the_edit(before: &[Member], after: &[Member]) -> Successors {
    let later: HashMap<_, _> = (0..)
        .zip(after)
        .map(|(place, it)| (&it.used.key, place))
        .collect();
    let has_new_lines = after.len()
        > before
            .iter()
            .filter(|it| later.contains_key(&it.used.key))
            .count();
    let mut is_unmoved = before[0].pattern.has_line;
    let successor = |member: &Member| {
        let place = later.get(&member.used.key).copied();
        is_unmoved &= place.is_some() || !has_new_lines;
        place.filter(|_| is_unmoved)
    };
    before.iter().map(successor).collect()
}
