//! The roofline as `roofline.json` holds it.

use std::collections::BTreeMap;

use kroof_core::profile::{Device, Roof};
use serde::Serialize;

use super::point::Point;
use super::regions::RegionTotal;
use crate::idle::IdleTime;

/// The roofs and points of one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(tag = "format", rename = "kroof-roofline")]
pub struct Roofline {
    /// The version of this format.
    pub version: u32,
    /// The program's name.
    pub program: String,
    /// The run's id.
    pub run: String,
    /// How many ranks it holds. Roofs and points are those of one rank.
    pub ranks: u32,
    /// The length of the run, without the cost of counting.
    pub seconds: f64,
    /// What to know about the roofline as a whole.
    pub notes: Vec<String>,
    /// The roofs of each device, as far as they have been measured.
    pub roofs: Vec<Roof>,
    /// Every kernel, longest first.
    pub points: Vec<Point>,
    /// The work of the whole run and of each region, with all that ran inside it.
    pub totals: Vec<RegionTotal>,
    /// What the host did while the GPU was idle, longest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_idle: Vec<IdleTime>,
    /// The source text that the profiles hold, by file and line number.
    #[serde(skip)]
    pub sources: BTreeMap<String, BTreeMap<u32, String>>,
}

impl Roofline {
    /// Whether any work was counted.
    pub fn has_counts(&self) -> bool {
        self.points.iter().any(Point::has_counts)
    }

    /// The points of `device`, longest first.
    pub fn points_on(&self, device: Device) -> impl Iterator<Item = &Point> {
        self.points
            .iter()
            .filter(move |point| point.device == device)
    }

    /// The roofs of `device`.
    pub fn roofs_on(&self, device: Device) -> impl Iterator<Item = &Roof> {
        self.roofs.iter().filter(move |roof| roof.device == device)
    }
}
