//! How the ranks of a run differ.

use kroof_analysis::run_text::Names;
use kroof_analysis::units::{self, seconds};
use kroof_core::profile::{LabelSpread, Profile, Rank, Ranks};

use super::markup::{Bar, bars, columns, heading, note, table};

/// With more ranks than this, a bar shows the busiest of several.
const MOST_BARS: usize = 256;
const MOST_ROWS: usize = 200;

/// Empty unless the profile holds several ranks.
pub(super) fn section(profile: &Profile) -> String {
    let Some(ranks) = &profile.ranks else {
        return String::new();
    };
    let names = Names::of(&profile.tree);

    let mut text = String::new();
    if let Some(rank) = ranks.slowest_rank {
        let place = ranks
            .slowest_in
            .as_ref()
            .map_or("kernels", |label| names.get(label));
        text += &note(&format!(
            "Rank {rank} is the slowest: in {place} it takes {} more than the mean rank.",
            seconds(ranks.slowest_by)
        ));
    }
    if !ranks.missing.is_empty() {
        text += &note(&format!(
            "There is no profile of {}.",
            units::ranks(&ranks.missing)
        ));
    }
    let mut labels: Vec<_> = ranks.labels.iter().collect();
    labels.sort_by(|a, b| b.spread.excess().total_cmp(&a.spread.excess()));
    let row = |LabelSpread { label, spread, .. }: &LabelSpread| {
        let times = [spread.min, spread.mean, spread.max].map(seconds);
        [
            &[names.get(label).to_owned()],
            &times[..],
            &[
                format!("{:.2}×", spread.imbalance),
                spread.slowest_rank.to_string(),
            ],
        ]
        .concat()
    };
    let headings = [
        ("Name", false),
        ("Least", true),
        ("Mean", true),
        ("Most", true),
        ("Imbalance", true),
        ("On rank", true),
    ];
    let title = if labels.len() > MOST_ROWS {
        format!("Self time of one rank: the {MOST_ROWS} labels that lose most to imbalance")
    } else {
        "Self time of one rank, by the time lost to imbalance".into()
    };
    let spread = heading(&title) + &table(&headings, labels.into_iter().take(MOST_ROWS).map(row));
    text + &columns([chart(ranks), list(ranks)]) + &spread
}

fn busier(a: &&Rank, b: &&Rank) -> std::cmp::Ordering {
    a.kernel_seconds.total_cmp(&b.kernel_seconds)
}

fn chart(ranks: &Ranks) -> String {
    let (Some(first), Some(last)) = (ranks.each.first(), ranks.each.last()) else {
        return String::new();
    };
    let bar = |group: &[Rank]| {
        let rank = group.iter().max_by(busier)?;
        let marked = group
            .iter()
            .any(|rank| Some(rank.rank) == ranks.slowest_rank);
        Some(Bar {
            value: rank.kernel_seconds,
            text: format!(
                "rank {} on {}: {}",
                rank.rank,
                rank.host,
                seconds(rank.kernel_seconds)
            ),
            marked,
        })
    };
    let groups: Vec<_> = ranks
        .each
        .chunks(ranks.each.len().div_ceil(MOST_BARS))
        .filter_map(bar)
        .collect();
    let caption = format!(
        "up to {}; the slowest rank is marked",
        seconds(ranks.kernel_time.max)
    );
    heading("Time in kernels")
        + &bars(
            &groups,
            true,
            [
                &format!("rank {}", first.rank),
                &caption,
                &format!("rank {}", last.rank),
            ],
        )
}

fn list(ranks: &Ranks) -> String {
    let mut each: Vec<_> = ranks.each.iter().collect();
    each.sort_by(|a, b| busier(b, a));
    let row = |rank: &&Rank| {
        vec![
            format!("{} on {}", rank.rank, rank.host),
            seconds(rank.kernel_seconds),
            seconds(rank.seconds),
            rank.ended_by.clone(),
        ]
    };
    let title = if each.len() > MOST_ROWS {
        format!("The {MOST_ROWS} busiest ranks")
    } else {
        "Ranks, busiest first".into()
    };
    let headings = [
        ("Rank", false),
        ("In kernels", true),
        ("Run time", true),
        ("Ended by", false),
    ];
    heading(&title) + &table(&headings, each.iter().take(MOST_ROWS).map(row))
}
