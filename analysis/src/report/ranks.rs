//! The spread across the ranks of a merged profile.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{Profile, RankSpread};

use super::{Detail, Report, title};
use crate::table::{Column, Table};
use crate::terminal::Terminal;
use crate::units;

const ROWS: usize = 10;

/// The section on ranks by itself; empty for a run of one rank.
pub fn render_ranks(profile: &Profile, terminal: Terminal) -> String {
    section(&Report::new(profile, terminal, Detail::Largest))
}

pub(super) fn section(report: &Report) -> String {
    let Some(ranks) = &report.profile.ranks else {
        return String::new();
    };
    let mut text = report.terminal.heading("Ranks");
    if !ranks.missing.is_empty() {
        let started = ranks.missing.len() as u64 + u64::from(ranks.count);
        text += &report.line(&format!(
            "Missing {}: {} of {started} left a profile.",
            units::ranks(&ranks.missing),
            ranks.count
        ));
    }
    let mut endings: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for rank in ranks.each.iter().filter(|rank| rank.ended_by != "finalize") {
        endings.entry(&rank.ended_by).or_default().push(rank.rank);
    }
    for (ending, ranks) in endings {
        text += &report.line(&format!("Incomplete ({ending}): {}.", units::ranks(&ranks)));
    }
    let Some(slowest) = ranks.slowest_rank else {
        return text;
    };

    let spreads: HashMap<_, _> = ranks
        .labels
        .iter()
        .map(|entry| ((entry.kind, &entry.label), &entry.spread))
        .collect();
    let nodes = report.ranking.iter().map(|entry| &entry.node);
    let mut labels: Vec<_> = nodes
        .filter_map(|node| Some((node, *spreads.get(&(node.kind, &node.label))?)))
        .collect();
    labels.sort_by(|a, b| b.1.max.total_cmp(&a.1.max));

    let host = ranks
        .each
        .iter()
        .find(|rank| rank.rank == slowest && !rank.host.is_empty())
        .map(|rank| format!(" on {}", rank.host));
    let place = labels
        .iter()
        .find(|(node, _)| Some(&node.label) == ranks.slowest_in.as_ref());
    text += &report.line(&format!(
        "The slowest is rank {slowest}{}: {} behind the mean{}.",
        host.unwrap_or_default(),
        units::seconds(ranks.slowest_by),
        place
            .map(|(node, _)| format!(", most of all in {}", title(node)))
            .unwrap_or_default()
    ));

    let mut table = Table::new([
        Column::text("Self time of a rank"),
        Column::number("Min").optional(0),
        Column::number("Mean").optional(2),
        Column::number("Max"),
        Column::number("Imbalance").optional(1),
        Column::number("Slowest").optional(3),
    ]);
    let mut row = |name: String, spread: &RankSpread| {
        let [min, mean, max] = [spread.min, spread.mean, spread.max].map(units::seconds);
        table.row([
            name,
            min,
            mean,
            max,
            format!("{}x", units::significant(spread.imbalance)),
            format!("rank {}", spread.slowest_rank),
        ]);
    };
    if let Some(run) = &report.profile.tree.ranks {
        row("(the whole run)".into(), run);
    }
    row("(all kernels)".into(), &ranks.kernel_time);
    let rows = report.rows(ROWS);
    labels
        .iter()
        .take(rows)
        .for_each(|(node, spread)| row(title(node), spread));
    text + &table.render(&report.terminal)
        + &report.rest(rows, labels.len())
        + &report.line("Imbalance is max over mean.")
}
