//! Reads a profile as plain JSON, as another program would, without kroof's own reader.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The JSON in a file, however deeply it nests.
#[track_caller]
pub fn read_json(path: impl AsRef<Path>) -> Value {
    let path = path.as_ref();
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut parser = serde_json::Deserializer::from_slice(&bytes);
    parser.disable_recursion_limit();
    match parser.into_iter().collect::<Result<Vec<Value>, _>>() {
        Ok(mut values) if values.len() == 1 => values.remove(0),
        Ok(values) => panic!("{} holds {} JSON values", path.display(), values.len()),
        Err(error) => panic!("{}: {error}", path.display()),
    }
}

/// `value`, which must be a number.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Asserts that `actual` is within `fraction` of `expected`: 0.01 is 1%.
#[track_caller]
pub fn assert_near(actual: f64, expected: f64, fraction: f64) {
    assert!(
        (actual - expected).abs() <= fraction * expected.abs(),
        "{actual} is not within {}% of {expected}",
        fraction * 100.0
    );
}

/// A saved profile. It derefs to its JSON: `profile["metadata"]["rank"]`.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The file.
    pub path: PathBuf,
    json: Value,
}

impl Deref for Profile {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl Profile {
    /// Reads the profile in a file.
    #[track_caller]
    pub fn read(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let json = read_json(&path);
        assert_eq!(json["format"], "kroof-profile", "in {}", path.display());
        Self { path, json }
    }

    /// Every node of the tree, parents first.
    pub fn nodes(&self) -> Vec<&Value> {
        let mut nodes = Vec::new();
        let mut pending = vec![&self.json["tree"]];
        while let Some(node) = pending.pop() {
            nodes.push(node);
            pending.extend(items(&node["children"]).iter().rev());
        }
        nodes
    }

    /// The nodes with this label, wherever they are.
    pub fn find(&self, label: &str) -> Vec<&Value> {
        let below_root = self.nodes().into_iter().skip(1);
        below_root.filter(|node| node["label"] == label).collect()
    }

    /// The only node with this label.
    #[track_caller]
    pub fn node(&self, label: &str) -> &Value {
        match self.find(label)[..] {
            [node] => node,
            ref nodes => panic!(
                "{} nodes are labelled {label:?} in\n{}",
                nodes.len(),
                self.outline()
            ),
        }
    }

    /// The node reached from the root through these labels.
    #[track_caller]
    pub fn at(&self, labels: &[&str]) -> &Value {
        let found = labels.iter().try_fold(&self.json["tree"], |node, label| {
            items(&node["children"])
                .iter()
                .find(|child| child["label"] == *label)
        });
        found.unwrap_or_else(|| panic!("no node at {labels:?} in\n{}", self.outline()))
    }

    /// The total of `metric` at the only node with this label.
    #[track_caller]
    pub fn total(&self, label: &str, metric: &str) -> f64 {
        let metrics = &self.node(label)["metrics"];
        let total = metrics[metric]["total"].as_f64();
        total.unwrap_or_else(|| panic!("{label} has no total of {metric}: {metrics}"))
    }

    /// The entry of a component, with its `status`.
    #[track_caller]
    pub fn component(&self, name: &str) -> &Value {
        let components = &self.json["components"];
        let found = items(components)
            .iter()
            .find(|component| component["name"] == name);
        found.unwrap_or_else(|| panic!("no component {name} in {components}"))
    }

    /// The warning with this code, if there is one.
    pub fn warning(&self, code: &str) -> Option<&Value> {
        items(&self.json["warnings"])
            .iter()
            .find(|warning| warning["code"] == code)
    }

    /// The tree, a node a line, for failure messages.
    pub fn outline(&self) -> String {
        fn outline(node: &Value, depth: usize) -> String {
            let line = format!(
                "{:depth$}{} {} x{}\n",
                "", node["label"], node["kind"], node["calls"]
            );
            items(&node["children"])
                .iter()
                .fold(line, |text, child| text + &outline(child, depth + 2))
        }
        outline(&self.json["tree"], 0)
    }
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
