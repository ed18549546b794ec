//! Builds profiles from the times of single calls.

use kroof_core::profile::{GPU_TIME, GpuSummary, Kind, Metric, Node, Profile, WALL_TIME};

/// Tries to act in a terminal, a spreadsheet, Markdown and folded stacks.
pub const HOSTILE: &str = "=cmd|'x';\x1b[2J\n<b>\"核\",\u{202e}";

pub fn metric(calls: &[f64]) -> Metric {
    let total: f64 = calls.iter().sum();
    let mean = total / calls.len() as f64;
    let mut metric = Metric {
        exclusive: Some(total),
        mean: Some(mean),
        min: calls.iter().copied().reduce(f64::min),
        max: calls.iter().copied().reduce(f64::max),
        stddev: Some(
            (calls.iter().map(|call| (call - mean).powi(2)).sum::<f64>() / calls.len() as f64)
                .sqrt(),
        ),
        ..Metric::of_total(total)
    };
    calls.iter().for_each(|&call| metric.histogram.add(call, 1));
    metric.update_percentiles();
    metric
}

pub fn leaf(kind: Kind, label: &str, calls: &[f64]) -> Node {
    Node {
        calls: calls.len() as u64,
        metrics: [(WALL_TIME.into(), metric(calls))].into(),
        ..Node::new(kind, label)
    }
}

/// A kernel of 100 equal calls.
pub fn kernel(label: &str, seconds: f64) -> Node {
    leaf(Kind::ParallelFor, label, &[seconds / 100.0; 100])
}

/// A kernel of 100 equal calls on the device, each launched in 5 µs.
pub fn gpu_kernel(label: &str, seconds: f64) -> Node {
    let mut node = kernel(label, 5e-4);
    node.metrics
        .insert(GPU_TIME.into(), metric(&[seconds / 100.0; 100]));
    node
}

pub fn fence(seconds: f64) -> Node {
    leaf(Kind::Fence, "wait", &[seconds])
}

/// One call that takes `own` seconds beside its children.
pub fn around(kind: Kind, label: &str, own: f64, children: impl Into<Vec<Node>>) -> Node {
    let children = children.into();
    let nested: f64 = children
        .iter()
        .filter(|child| child.kind != Kind::Section)
        .filter_map(|child| child.total(WALL_TIME))
        .sum();
    let mut node = Node {
        children,
        ..leaf(kind, label, &[own + nested])
    };
    node.metrics.get_mut(WALL_TIME).unwrap().exclusive = Some(own);
    node
}

pub fn region(label: &str, own: f64, children: impl Into<Vec<Node>>) -> Node {
    around(Kind::Region, label, own, children)
}

pub fn run(own: f64, children: impl Into<Vec<Node>>) -> Profile {
    let mut profile = Profile::new(around(Kind::Root, "app", own, children));
    profile.metadata.rank = Some(0);
    profile
}

pub fn with_gpu(mut profile: Profile, busy_seconds: f64) -> Profile {
    let mut gpu = GpuSummary {
        seconds: profile.tree.total(WALL_TIME).unwrap(),
        busy_seconds,
        ..GpuSummary::default()
    };
    gpu.derive_idle_share();
    profile.gpu = Some(gpu);
    profile
}

pub fn as_rank(mut profile: Profile, rank: u32, ranks: u32) -> Profile {
    (profile.metadata.rank, profile.metadata.ranks) = (Some(rank), Some(ranks));
    profile
}

pub fn merge(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    let mut profiles = profiles.into_iter();
    let mut merger = kroof_analysis::merge::Merger::new(profiles.next().unwrap());
    profiles.for_each(|profile| merger.add(profile));
    merger.finish()
}

/// The profiles as the ranks of one run, merged.
pub fn ranks<const RANKS: usize>(profiles: [Profile; RANKS]) -> Profile {
    merge(
        (0..)
            .zip(profiles)
            .map(|(rank, profile)| as_rank(profile, rank, RANKS as u32)),
    )
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() <= 1e-9 * expected.abs().max(1.0),
        "{actual} is not {expected}"
    );
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    let squeezed = text
        .split(' ')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    assert!(squeezed.contains(part), "no {part:?} in:\n{text}");
}

/// A seeded generator.
pub struct Random(pub u64);

impl Random {
    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.fraction() * limit as f64) as usize
    }

    /// Close to a standard normal.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.fraction()).sum::<f64>() - 6.0
    }
}
