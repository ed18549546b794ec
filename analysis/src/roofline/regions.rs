//! The work of the whole run and of each region.

use std::collections::HashMap;

use kroof_core::profile::{Device, GPU_TIME, Kind, Node};
use serde::Serialize;

use crate::table::Table;
use crate::times::{Breakdown, is_scope, wall_seconds};
use crate::totals::{Sums, Total};
use crate::units::{self, NOT_MEASURED, significant};

const MOST_ROWS: usize = 8;

/// All that the root or a region did on one device. With several ranks, it is the mean of one.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RegionTotal {
    /// The short, readable form of the label.
    pub name: String,
    /// What Kokkos passed; for the root, the program's name.
    pub label: String,
    /// `root` or `region`.
    pub kind: Kind,
    /// Where the work was done.
    pub device: Device,
    /// Its wall time, with all that ran inside it. A region may end before its work on the GPU does,
    /// so there it is at least the time of that work.
    pub seconds: f64,
    /// That work.
    #[serde(flatten)]
    pub total: Total,
}

/// The sums for each label, with its name, and its seconds for the host's work and for the GPU's.
#[derive(Default)]
pub(super) struct Regions(HashMap<(Kind, String), (Node, [f64; 2], Sums)>);

impl Regions {
    pub fn add(&mut self, root: &Node) {
        let (mut pending, mut around) = (vec![(root, 0)], Vec::<&Node>::new());
        for sums in Sums::of_tree(root) {
            let Some((node, depth)) = pending.pop() else {
                break;
            };
            pending.extend(node.children.iter().rev().map(|child| (child, depth + 1)));
            around.truncate(depth);
            // A region inside itself, or inside a kernel, has no work of its own to add.
            let is_part = |outer: &&Node| {
                outer.kind.is_kernel() || (outer.kind, &outer.label) == (node.kind, &node.label)
            };
            if is_scope(node) && !around.iter().any(is_part) {
                let key = (
                    node.kind,
                    if depth == 0 {
                        String::new()
                    } else {
                        node.label.clone()
                    },
                );
                let names = || Node {
                    name: node.name.clone(),
                    ..Node::new(node.kind, &node.label)
                };
                let entry = self
                    .0
                    .entry(key)
                    .or_insert_with(|| (names(), [0.0; 2], Sums::default()));
                let wall = wall_seconds(node).unwrap_or_else(|| Breakdown::of(node).run);
                let on_gpu = node.total(GPU_TIME).filter(|_| node.kind == Kind::Region);
                entry.1[0] += wall;
                entry.1[1] += wall.max(on_gpu.unwrap_or(0.0));
                entry.2.absorb(&sums);
            }
            around.push(node);
        }
    }

    /// The root first, and then by falling time.
    pub fn finish(self, ranks: u32) -> Vec<RegionTotal> {
        let ranks = f64::from(ranks);
        let of_label = |(node, seconds, sums): &(Node, [f64; 2], Sums)| -> Vec<_> {
            let region = |(device, total): (_, Total)| RegionTotal {
                name: node.name.clone(),
                label: node.label.clone(),
                kind: node.kind,
                device,
                seconds: seconds[usize::from(device == Device::Gpu)] / ranks,
                total: total.divided(ranks),
            };
            sums.totals().map(region).collect()
        };
        let mut all: Vec<_> = self.0.values().flat_map(of_label).collect();
        all.sort_by(|a, b| {
            (a.kind.cmp(&b.kind).then(b.seconds.total_cmp(&a.seconds))).then(a.label.cmp(&b.label))
        });
        all
    }
}

/// The longest of `totals` that are on `device`.
pub fn totals_table(totals: &[RegionTotal], device: Device) -> Table {
    let mut table = Table::of_numbers("in all", ["time", "FLOPs", "bytes", "GFLOP/s", "GB/s"]);
    for region in totals
        .iter()
        .filter(|it| it.device == device)
        .take(MOST_ROWS)
    {
        let cell = |amount: Option<f64>, spell: &dyn Fn(f64) -> String| {
            amount.map_or(NOT_MEASURED.into(), |amount| {
                region.total.qualified(spell(amount))
            })
        };
        let rate = |amount: f64| significant(amount / region.seconds / 1e9);
        let (flops, bytes) = (region.total.flops, region.total.traffic());
        table.row([
            if region.kind == Kind::Root {
                "the whole run".into()
            } else {
                region.name.clone()
            },
            units::seconds(region.seconds),
            cell(flops, &|flops| units::count(flops.round())),
            cell(bytes, &units::bytes),
            cell(flops, &rate),
            cell(bytes, &rate),
        ]);
    }
    table
}
