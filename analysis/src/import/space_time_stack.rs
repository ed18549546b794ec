//! What kokkos-tools' space-time stack prints, or writes as `noname.json`: a tree, to three digits.

use std::sync::LazyLock;

use kroof_core::profile::{Kind, Lack, Node, Profile, WALL_TIME};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::draft::{Draft, Outline, copy_label, timed, untimed_root};
use super::input::{Format, Input};
use super::json::{self, regex};
use crate::Error;

const TOOL: &str = "space-time-stack";
pub(super) const JSON_KEY: &str = "space-time-stack-data";
pub(super) const TREE: &str = "TOP-DOWN TIME TREE:";
const AFTER_TREE: &str = "BOTTOM-UP TIME TREE:";
const RUN: &str = "TOTAL TIME:";
/// What rounding to three digits can add to the children's time, over their parent's.
const ROUNDING: f64 = 1.011;

/// The indent, seconds, imbalance, a region's remainder, calls, label and kind.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^([| ]*)\|-> (\S+) sec \S+% \S+% (\S+)% (?:-{6} |(\S+)% \S+ )?(\d+) (.*) \[(\w+)\]$")
});
/// The tool prints the space that is copied to first, despite its arrow.
static COPY: LazyLock<Regex> = LazyLock::new(|| regex(r#"^"(.*)"="(.*)"(?: \((\w+)->(\w+)\))?$"#));

/// One node, as either form has it.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Row {
    name: String,
    kernel_type: String,
    number_of_calls: u64,
    average_time: f64,
    imbalance: Option<f64>,
    /// For a region, the percentage of its time that is in no child.
    #[serde(default)]
    remainder: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Linked {
    id: String,
    parent_id: String,
    percent: f64,
    #[serde(flatten)]
    row: Row,
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "space-time-stack-data")]
    rows: Vec<Linked>,
}

/// The run, and its nodes with their depths.
struct Report {
    root: Node,
    rows: Vec<(usize, Row)>,
}

/// Each report is a run: under MPI the tool has joined the ranks.
pub(super) fn read(inputs: &[Input]) -> Result<Vec<Draft>, Error> {
    let mut drafts = Vec::new();
    for input in inputs {
        let reports = match input.format {
            Format::StackJson => input.parse(|text| Ok(vec![of_json(text)?])),
            _ => input.parse(of_text),
        };
        for report in reports? {
            drafts.push(report.draft(input).map_err(|cause| input.error(cause))?);
        }
    }
    Ok(drafts)
}

fn of_text(text: &str) -> Result<Vec<Report>, String> {
    let (mut reports, mut seconds) = (Vec::new(), None);
    let mut lines = (1..).zip(text.lines().map(str::trim_end));
    while let Some((number, line)) = lines.next() {
        if let Some((_, rest)) = line.split_once(RUN) {
            seconds = rest.trim_end_matches("seconds").trim().parse().ok();
        } else if let Some(prefix) = line.strip_suffix(TREE) {
            let seconds =
                (seconds.take()).ok_or(format!("damaged: no {RUN} before line {number}"))?;
            reports.push(Report {
                root: timed(Kind::Root, "", 1, seconds),
                rows: rows(&mut lines, prefix)?,
            });
        }
    }
    match reports.is_empty() {
        true => Err(format!("damaged: {TREE} is not at the end of a line")),
        false => Ok(reports),
    }
}

/// The rows of one tree. A launcher may have put a `prefix`, such as the rank, before each line.
fn rows<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    prefix: &str,
) -> Result<Vec<(usize, Row)>, String> {
    let mut rows = Vec::new();
    for (number, line) in lines {
        match line.strip_prefix(prefix) {
            Some(AFTER_TREE) => return Ok(rows),
            Some(line) if !(line.is_empty() || line.starts_with(['<', '='])) => {
                rows.push(row(line).ok_or(format!(
                    "damaged: line {number} is no row of the tree; it is cut short, or other output ran into it"
                ))?);
            }
            _ => {}
        }
    }
    Err(format!(
        "damaged: the report is cut short before {AFTER_TREE}"
    ))
}

fn row(line: &str) -> Option<(usize, Row)> {
    let parts = ROW.captures(line)?;
    let number = |group| parts.get(group)?.as_str().parse::<f64>().ok();
    let row = Row {
        name: parts[6].into(),
        kernel_type: parts[7].into(),
        number_of_calls: parts[5].parse().ok()?,
        average_time: number(2)?,
        imbalance: number(3),
        remainder: number(4).into(),
    };
    (parts[1].len() % 4 == 0).then_some((parts[1].len() / 4, row))
}

fn of_json(text: &str) -> Result<Report, String> {
    let linked = json::parse::<Document>(text)?.rows;
    let longest = linked.first().ok_or("it holds no region or kernel")?;
    let seconds = longest.row.average_time / longest.percent * 100.0;
    let (mut path, mut rows) = (vec![longest.parent_id.clone()], Vec::new());
    for Linked {
        id, parent_id, row, ..
    } in linked
    {
        let depth = path.iter().rposition(|open| *open == parent_id);
        let depth = depth.ok_or(format!("damaged: {:?} has no parent", row.name))?;
        path.truncate(depth + 1);
        path.push(id);
        rows.push((depth, row));
    }
    let outermost = rows.iter().filter(|it| it.0 == 0);
    let least: f64 = outermost.map(|it| it.1.average_time).sum();
    let mut root = untimed_root();
    if seconds.is_finite() {
        root = timed(Kind::Root, "", 1, seconds.max(least));
        let reason = "the run's time is worked out from the longest node's rounded share of it";
        root.metrics
            .values_mut()
            .for_each(|it| it.mark_estimate(reason));
    }
    Ok(Report { root, rows })
}

impl Report {
    fn draft(self, input: &Input) -> Result<Draft, String> {
        let has_ranks = self.rows.iter().any(|it| it.1.imbalance > Some(0.0));
        let mut outline = Outline::new(self.root);
        for (depth, row) in self.rows {
            outline.add(depth, row.node()?)?;
        }
        let tree = outline.finish();
        if let Some(node) = tree.walk().find(|node| is_outlasted(node)) {
            let name = if node.kind == Kind::Root {
                "the run"
            } else {
                &node.label
            };
            return Err(format!(
                "damaged: what is listed inside {name} takes longer than it does"
            ));
        }
        let has_copies = tree.walk().any(|node| node.kind == Kind::DeepCopy);
        let mut draft = Draft::new(TOOL, vec![input.path.clone()], vec![Profile::new(tree)])
            .lacking(Lack::Distribution, "It keeps only the mean of single calls.")
            .lacking(Lack::SmallNodes, "It keeps three digits, and leaves out fences and what is below its threshold, by default 0.1% of the run.");
        if !has_copies {
            draft = draft.lacking(
                Lack::Copies,
                "It lists no deep copies; any count as time in no kernel.",
            );
        }
        if has_ranks {
            draft = draft.lacking(
                Lack::Ranks,
                "Times are means over the ranks, and calls are those of rank 0.",
            );
        }
        Ok(draft)
    }
}

fn is_outlasted(node: &Node) -> bool {
    let inside = node.children.iter().filter_map(|it| it.total(WALL_TIME));
    let inside: f64 = inside.sum();
    (node.total(WALL_TIME)).is_some_and(|total| inside > ROUNDING * total)
}

impl Row {
    fn node(self) -> Result<Node, String> {
        let (kind, label) = match self.kernel_type.as_str() {
            "for" => (Kind::ParallelFor, self.name),
            "reduce" => (Kind::ParallelReduce, self.name),
            "scan" => (Kind::ParallelScan, self.name),
            "region" => (Kind::Region, self.name),
            "copy" => (Kind::DeepCopy, of_copy(&self.name).unwrap_or(self.name)),
            other => return Err(format!("damaged: {:?} has the kind {other:?}", self.name)),
        };
        let mut node = timed(kind, &label, self.number_of_calls, self.average_time);
        // This is finer than a difference of rounded times, and is without the children that were left out.
        let own = self
            .remainder
            .as_f64()
            .map(|it| it.max(0.0) / 100.0 * self.average_time);
        node.metrics.values_mut().for_each(|it| it.exclusive = own);
        Ok(node)
    }
}

fn of_copy(name: &str) -> Option<String> {
    let parts = COPY.captures(name)?;
    let space = |group| match parts.get(group).map_or("", |it| it.as_str()) {
        "HOST" => "Host",
        "CUDA" => "Cuda",
        other => other,
    };
    Some(copy_label([&parts[1], space(3)], [&parts[2], space(4)]))
}
