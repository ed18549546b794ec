//! The time and memory that `kroof merge` takes for many ranks of 500 nodes each.
//!
//! `merge [RANKS]` writes 10,000 profiles, some 3 GB, to the temporary folder unless told otherwise.

use std::path::Path;
use std::process::Command;

use kroof_core::profile::{Kind, Metric, Node, Profile, WALL_TIME};
use kroof_core::statistics::Statistics;
use kroof_tests::{Sandbox, kroof, read_json};

const NODES: usize = 500;
const KERNELS_IN_REGION: usize = 9;
const CALLS: u64 = 100;
/// Ranks repeat this many different trees, which takes less time to write and no less to merge.
const TREES: u32 = 16;

/// A node whose calls scatter over a factor of two, as real ones do.
fn node(kind: Kind, number: usize, seed: &mut u64) -> Node {
    let mut calls = Statistics::default();
    for _ in 0..CALLS {
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        calls.add((1000 + (*seed >> 33) % 1000) * (number as u64 + 1));
    }
    let time = calls.metric(1e-9);
    let metrics = [(
        WALL_TIME.into(),
        Metric {
            exclusive: time.total,
            ..time
        },
    )]
    .into();
    Node {
        calls: CALLS,
        metrics,
        ..Node::new(
            kind,
            format!("Solver::{}::compute_part_{number}", kind.as_str()),
        )
    }
}

fn tree(mut seed: u64) -> String {
    let mut root = node(Kind::Root, 0, &mut seed);
    for number in 1..NODES {
        match root
            .children
            .last_mut()
            .filter(|region| region.children.len() < KERNELS_IN_REGION)
        {
            Some(region) => region
                .children
                .push(node(Kind::ParallelFor, number, &mut seed)),
            None => root.children.push(node(Kind::Region, number, &mut seed)),
        }
    }
    serde_json::to_string(&root).expect("a tree is JSON")
}

/// Writes ranks `first..last` of `ranks`, and returns their bytes.
fn write_ranks(
    sandbox: &Sandbox,
    trees: &[String],
    (first, last): (u32, u32),
    ranks: u32,
) -> usize {
    let mut profile = Profile::new(Node::default());
    let write = |rank: u32| {
        let metadata = &mut profile.metadata;
        (metadata.run, metadata.rank, metadata.ranks, metadata.host) = (
            "run".into(),
            Some(rank),
            Some(ranks),
            format!("node{}", rank / 64),
        );
        let json = serde_json::to_string(&profile).expect("a profile is JSON");
        let (head, _) = json.split_once("\"tree\":").expect("the tree comes last");
        let json = format!("{head}\"tree\":{}}}", trees[(rank % TREES) as usize]);
        sandbox.write(format!("ranks/profile-{rank}.json"), &json);
        json.len()
    };
    (first..last).map(write).sum()
}

/// The seconds that merging takes, and its peak memory in MB.
fn merge(folder: &Path, output: &Path) -> (f64, f64) {
    let mut command = Command::new(kroof());
    kroof_benches::seconds_and_megabytes(command.arg("merge").arg(folder).arg("-o").arg(output))
}

fn main() {
    let ranks: u32 = kroof_benches::arguments()
        .next()
        .map_or(10_000, |ranks| ranks.parse().expect("RANKS is a number"));
    let (sandbox, trees) = (
        Sandbox::new(),
        (0..TREES).map(|seed| tree(seed.into())).collect::<Vec<_>>(),
    );
    let (mut written, mut bytes) = (0, 0);
    println!(
        "{:>6} {:>9} {:>8} {:>10} {:>8}",
        "ranks", "input MB", "seconds", "ms a rank", "peak MB"
    );
    for count in [ranks / 10, ranks / 4, ranks] {
        bytes += write_ranks(&sandbox, &trees, (written, count), ranks);
        written = count;
        let (seconds, peak) = merge(&sandbox.path("ranks"), &sandbox.path("merged.json"));
        let merged = read_json(sandbox.path("merged.json"));
        assert_eq!(
            merged["tree"]["children"][0]["children"][0]["calls"],
            CALLS * u64::from(count)
        );
        println!(
            "{count:>6} {:>9.0} {seconds:>8.2} {:>10.2} {peak:>8.1}",
            bytes as f64 / 1e6,
            1e3 * seconds / f64::from(count)
        );
    }
}
