//! Shows a kernel that has a type for a label with its file and line.

use std::collections::HashMap;

use kroof_core::names;
use kroof_core::profile::Node;

use super::phrases::place;
use crate::diagnosis::Line;
use crate::roofline::{Point, Roofline};

const CALL: &str = "operator()";

/// Where the unnamed kernels of a run are, by label.
#[derive(Debug, Default)]
pub struct Unnamed(HashMap<String, String>);

impl Unnamed {
    /// Those among the points of `roofline` whose lines are known.
    pub fn of(roofline: &Roofline) -> Self {
        let kernels = (roofline.points.iter()).filter(|point| point.kind.is_kernel());
        let located = kernels.filter_map(|it| Some((it.label.clone(), place(line_of(it)?))));
        Self(located.collect())
    }

    /// Adds their places to their names in `tree`.
    pub fn show_in_tree(&self, tree: &mut Node) {
        tree.walk_mut(|node| self.show(&node.label, &mut node.name));
    }

    /// Adds their places to their names in `roofline`.
    pub fn show_in_roofline(&self, roofline: &mut Roofline) {
        for point in &mut roofline.points {
            self.show(&point.label, &mut point.name);
        }
    }

    fn show(&self, label: &str, name: &mut String) {
        if let Some(place) = self.0.get(label) {
            *name += &format!(" at {place}");
        }
    }
}

/// The hottest line of an unnamed kernel's own body, or else of what it calls.
fn line_of(point: &Point) -> Option<&Line> {
    let lines = &point.diagnosis.as_ref()?.lines;
    let lines = || lines.iter().filter(|line| line.line.is_some());
    let function = |line: &Line| line.function.clone().unwrap_or_default();
    // Later Kokkos spells a plain functor as a person might, so only its code gives it away.
    let functor = point.label.split(['<', '/']).next().unwrap_or_default();
    let of_functor = lines().find(|line| function(line) == format!("{functor}::{CALL}"));
    let is_body = |line: &&Line| {
        [CALL, "::lambda"]
            .iter()
            .any(|end| function(line).ends_with(end))
    };
    match of_functor {
        None if names::lacks_place(&point.label) => lines().find(is_body).or(lines().next()),
        line => line,
    }
}
