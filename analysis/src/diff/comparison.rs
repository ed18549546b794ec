//! The subjects of both sides, each with its name and its share of the run.

use std::collections::{BTreeMap, HashMap};

use kroof_core::names;
use kroof_core::profile::{Kind, Node};

use super::sample::{Measure, Sample, Subject};
use super::sides::Sides;
use crate::pairing::Pairing;

/// The least share of the run, on either side, that is judged.
pub(super) const REAL_SHARE: f64 = 0.01;

pub(super) struct Comparison<'a> {
    pub subjects: BTreeMap<&'a Subject, Sides<'a>>,
    pub names: HashMap<String, String>,
    pub pairing: &'a Pairing,
    program: &'a str,
    /// The mean length of each side's runs.
    pub seconds: [f64; 2],
}

impl<'a> Comparison<'a> {
    pub fn new(sides: [&'a [Sample]; 2], pairing: &'a Pairing) -> Self {
        static ABSENT: std::sync::LazyLock<Measure> = std::sync::LazyLock::new(Measure::default);
        let mut subjects = BTreeMap::new();
        for subject in sides
            .into_iter()
            .flatten()
            .flat_map(|sample| sample.measures.keys())
        {
            let of_side = |side: &'a [Sample]| {
                side.iter()
                    .map(|sample| sample.measures.get(subject).unwrap_or(&ABSENT))
                    .collect()
            };
            subjects
                .entry(subject)
                .or_insert_with(|| sides.map(of_side));
        }
        // Names must be distinct over both sides together.
        let mut labels = Node {
            children: subjects
                .keys()
                .flat_map(|it| [Some(&*it.label), pairing.earlier(it.kind, &it.label)])
                .flatten()
                .map(|label| Node::new(Kind::Region, label))
                .collect(),
            ..Node::default()
        };
        names::assign(&mut labels);
        Self {
            subjects,
            pairing,
            names: labels
                .children
                .into_iter()
                .map(|node| (node.label, node.name))
                .collect(),
            program: &sides[1][0].conditions.program,
            seconds: sides.map(|side| {
                side.iter().map(|sample| sample.seconds).sum::<f64>() / side.len() as f64
            }),
        }
    }

    pub fn name(&self, subject: &Subject) -> String {
        if subject.kind == Kind::Root {
            self.program.into()
        } else {
            self.names[&subject.label].clone()
        }
    }

    /// The larger of its shares of the run.
    pub fn share(&self, sides: &Sides) -> f64 {
        let of_side = |(side, run): (&Vec<&Measure>, f64)| {
            side.iter().map(|measure| measure.time.seconds).sum::<f64>() / side.len() as f64 / run
        };
        sides
            .iter()
            .zip(self.seconds)
            .map(of_side)
            .fold(0.0, f64::max)
    }
}
