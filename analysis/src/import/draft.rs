//! A run as an importer leaves it, and the parts that several importers make alike.

use std::path::PathBuf;

use kroof_core::profile::{Kind, Lack, MAX_REGION_DEPTH, Metric, Node, Origin, Profile, WALL_TIME};

/// A run whose profiles have no id and no names yet.
pub(super) struct Draft {
    pub origin: Origin,
    /// Never empty.
    pub files: Vec<PathBuf>,
    /// In the order of their ranks, and never empty.
    pub profiles: Vec<Profile>,
}

impl Draft {
    pub fn new(tool: &str, files: Vec<PathBuf>, profiles: Vec<Profile>) -> Self {
        let origin = Origin {
            tool: tool.into(),
            ..Origin::default()
        };
        Self {
            origin,
            files,
            profiles,
        }
    }

    pub fn lacking(mut self, lack: Lack, sentence: &str) -> Self {
        self.origin.lacks.insert(lack, sentence.into());
        self
    }

    /// For ranks that are files with no rank in them.
    pub fn with_unnumbered_ranks(self) -> Self {
        let sentence = "The files do not say their ranks, which are numbered here by file name.";
        match self.profiles.len() {
            1 => self,
            _ => self.lacking(Lack::Ranks, sentence),
        }
    }
}

/// A metric of which the `total` of all `calls` is known.
pub(super) fn summed(total: f64, calls: u64) -> Metric {
    Metric {
        mean: (calls > 0).then(|| total / calls as f64),
        ..Metric::of_total(total)
    }
}

/// The standard deviation of `calls` values with this `sum` and sum of `squares`.
pub(super) fn deviation(sum: f64, squares: f64, calls: u64) -> f64 {
    let calls = calls as f64;
    (squares / calls - (sum / calls).powi(2)).max(0.0).sqrt()
}

/// A node with its wall time.
pub(super) fn timed(kind: Kind, label: &str, calls: u64, seconds: f64) -> Node {
    Node {
        calls,
        metrics: [(WALL_TIME.into(), summed(seconds, calls))].into(),
        ..Node::new(kind, label)
    }
}

/// The root of a run of unknown length.
pub(super) fn untimed_root() -> Node {
    Node {
        calls: 1,
        ..Node::new(Kind::Root, "")
    }
}

/// The label that kroof gives a deep copy; each side is a View and its memory space.
pub(super) fn copy_label([to, to_space]: [&str; 2], [from, from_space]: [&str; 2]) -> String {
    match to_space == from_space {
        true => format!("{to} <- {from}"),
        false => format!("{to} ({to_space}) <- {from} ({from_space})"),
    }
}

/// Builds a tree from nodes that come parents first, each with its depth.
pub(super) struct Outline(Vec<Node>);

impl Outline {
    pub fn new(root: Node) -> Self {
        Self(vec![root])
    }

    /// The root's children have the `depth` 0.
    pub fn add(&mut self, depth: usize, node: Node) -> Result<(), String> {
        if depth >= self.0.len() {
            return Err(format!("damaged: {:?} has no parent", node.label));
        } else if depth > MAX_REGION_DEPTH {
            return Err(format!(
                "nested too deeply: the limit is a depth of {MAX_REGION_DEPTH}"
            ));
        }
        self.close(depth);
        self.0.push(node);
        Ok(())
    }

    pub fn finish(mut self) -> Node {
        self.close(0);
        self.0.remove(0)
    }

    fn close(&mut self, depth: usize) {
        for parent in (depth..self.0.len() - 1).rev() {
            let child = self.0.remove(parent + 1);
            self.0[parent].children.push(child);
        }
    }
}
