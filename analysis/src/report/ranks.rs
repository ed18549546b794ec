//! The spread across the ranks of a merged profile.

use std::collections::BTreeMap;

use kroof_core::profile::{Rank, RankSpread, Ranks};

use crate::section::{Detail, Section};
use crate::table::{Column, Table};
use crate::units;
use crate::view::{Figure, View};

const ROWS: usize = 10;

/// Empty for a run of one rank.
pub fn section(view: &View, detail: Detail) -> Section {
    let mut section = Section::default();
    let Some(ranks) = view
        .profile
        .ranks
        .as_ref()
        .filter(|it| !it.each.is_empty() || !it.missing.is_empty())
    else {
        return section;
    };
    section.heading("Ranks");
    if !ranks.missing.is_empty() {
        let started = ranks.missing.len() as u64 + u64::from(ranks.count);
        section.text(format!(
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
        section.text(format!("Incomplete ({ending}): {}.", units::ranks(&ranks)));
    }
    let Some(slowest) = view.slowest_rank() else {
        return section;
    };

    let labels = view.labels().into_iter();
    let mut labels: Vec<_> = labels.filter_map(|row| Some((row, row.ranks?))).collect();
    labels.sort_by(|a, b| b.1.max.total_cmp(&a.1.max));
    let place = labels
        .iter()
        .find(|(row, _)| Some(&row.node.label) == ranks.slowest_in.as_ref());
    let place = view.awaited_code().or(place.map(|(row, _)| row.title()));
    section.text(format!(
        "The slowest is {slowest}: {} behind the mean{}.",
        units::seconds(ranks.slowest_by),
        place.map_or(String::new(), |place| format!(", most of all in {place}"))
    ));
    if let Some(waiting) = &ranks.waiting {
        let [in_mpi, waited] = [waiting.in_mpi.mean, waiting.seconds].map(units::seconds);
        section.text(format!(
            "The mean rank is in MPI for ~{in_mpi}, of which ~{waited} is waiting for others."
        ));
    }
    // The brief report keeps the labels in which the ranks differ.
    let excess = |spread: &RankSpread| view.parts.share(spread.excess() * view.ranks());
    let is_brief = matches!(detail, Detail::Brief(..));
    if is_brief {
        labels.sort_by(|a, b| excess(b.1).total_cmp(&excess(a.1)));
    }
    let most = detail.rows_of(ROWS, labels.iter().map(|it| excess(it.1)));
    let run = view.profile.tree.ranks.as_deref();
    let rows = (run.map(|run| ("(the whole run)".into(), run)).into_iter())
        .chain([("(all kernels)".into(), &ranks.kernel_time)])
        .chain(
            ranks
                .waiting
                .iter()
                .map(|it| ("(in MPI)".into(), &it.in_mpi)),
        )
        .chain((labels.iter().take(most)).map(|(row, spread)| (row.title(), *spread)));
    section.table(spreads(rows));
    section.rest(most, labels.len());
    if !is_brief {
        section.text("Imbalance is max over mean. Times include waiting, so a max may be on a rank that waits for the slowest.");
    }

    section
}

fn spreads<'a>(rows: impl Iterator<Item = (String, &'a RankSpread)>) -> Table {
    let mut table = Table::new([
        Column::text("Self time of a rank"),
        Column::number("Min").optional(0),
        Column::number("Mean").optional(2),
        Column::number("Max"),
        Figure::Imbalance.column().optional(1),
        Column::number("Max on").optional(3),
    ]);
    for (name, spread) in rows {
        let [min, mean, max] = [spread.min, spread.mean, spread.max].map(units::seconds);
        let longest = format!("rank {}", spread.slowest_rank);
        table.row([
            name,
            min,
            mean,
            max,
            units::ratio(spread.imbalance),
            longest,
        ]);
    }
    table
}

/// How busy `rank` is: its time outside MPI where that was sampled, and else its time in kernels.
pub fn busy_seconds(rank: &Rank) -> f64 {
    (rank.mpi_seconds).map_or(rank.kernel_seconds, |in_mpi| {
        (rank.seconds - in_mpi).max(0.0)
    })
}

/// Each rank's times, the busiest first.
pub fn each(ranks: &Ranks, detail: Detail) -> Section {
    let mut table = Table::new([
        Column::text("Rank"),
        Column::number("In kernels"),
        Column::number("In MPI"),
        Column::number("Run time"),
        Column::text("Ended by"),
    ]);
    let mut each: Vec<_> = ranks.each.iter().collect();
    each.sort_by(|a, b| busy_seconds(b).total_cmp(&busy_seconds(a)));
    each.truncate(detail.rows(ROWS));
    for rank in &each {
        let [kernels, run] = [rank.kernel_seconds, rank.seconds].map(units::seconds);
        let name = format!("{} on {}", rank.rank, rank.host);
        let in_mpi = rank
            .mpi_seconds
            .map(|it| units::about(true, units::seconds(it)));
        table.row([
            &name,
            &kernels,
            &in_mpi.unwrap_or_default(),
            &run,
            &rank.ended_by,
        ]);
    }
    Section::from(table).titled(match each.len() {
        most if most < ranks.each.len() => format!("The {most} busiest ranks"),
        _ => "Ranks, busiest first".into(),
    })
}
