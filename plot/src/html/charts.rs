//! The report's sections on memory and on ranks, each with the chart that only the page has.

use kroof_analysis::report::{self, ranks::busy_seconds};
use kroof_analysis::section::{Block, Detail};
use kroof_analysis::units::{about, bytes, seconds};
use kroof_analysis::view::View;
use kroof_core::profile::{MemorySpace, Rank, Ranks};

use super::markup::{Bar, advice, bars, blocks, columns, heading};

/// With more ranks than this, a bar shows the busiest of several.
const MOST_BARS: usize = 256;

pub(super) fn memory(view: &View) -> String {
    let Some(memory) = &view.profile.memory else {
        return advice(
            "Allocations were not recorded. To see them:",
            "kroof run -c memory -- ./app",
        );
    };
    let section = report::memory::section(view, Detail::Page);
    let mut rest = section.0.iter().skip(1);
    let overview = blocks(rest.by_ref().take_while(|it| !matches!(it, Block::Gap)));
    overview + &columns(memory.spaces.iter().map(history)) + &blocks(rest)
}

fn history(space: &MemorySpace) -> String {
    let (peak, step) = (&space.peak, space.peak.history.step_seconds);
    let after = |steps: usize| seconds(steps as f64 * step);
    let bar = |(index, &level): (usize, &u64)| Bar {
        value: level as f64,
        text: format!("{} after {}", bytes(level as f64), after(index)),
        marked: false,
    };
    let steps: Vec<_> = peak.history.bytes.iter().enumerate().map(bar).collect();
    let rank = (peak.rank).map_or(String::new(), |rank| format!(", on rank {rank}"));
    let caption = format!("allocated, up to {}", bytes(peak.bytes as f64));
    heading(&format!("{} over elapsed time{rank}", space.name))
        + &bars(&steps, false, [&after(0), &caption, &after(steps.len())])
}

/// Empty unless the profile holds several ranks.
pub(super) fn ranks(view: &View) -> String {
    let Some(ranks) = view.profile.ranks.as_ref().filter(|it| !it.each.is_empty()) else {
        return String::new();
    };
    let each = blocks(&report::ranks::each(ranks, Detail::Page).0);
    columns([busy_times(ranks), each]) + &blocks(&report::ranks::section(view, Detail::Page).0[1..])
}

fn busy_times(ranks: &Ranks) -> String {
    let (Some(first), Some(last)) = (ranks.each.first(), ranks.each.last()) else {
        return String::new();
    };
    let is_sampled = ranks.waiting.is_some();
    let spell = |time| about(is_sampled, seconds(time));
    let bar = |group: &[Rank]| {
        let busiest = (group.iter()).max_by(|a, b| busy_seconds(a).total_cmp(&busy_seconds(b)))?;
        let (Rank { rank, host, .. }, value) = (busiest, busy_seconds(busiest));
        Some(Bar {
            value,
            text: format!("rank {rank} on {host}: {}", spell(value)),
            marked: group.iter().any(|it| Some(it.rank) == ranks.slowest_rank),
        })
    };
    let groups = ranks.each.chunks(ranks.each.len().div_ceil(MOST_BARS));
    let groups: Vec<_> = groups.filter_map(bar).collect();
    let most = spell(ranks.each.iter().map(busy_seconds).fold(0.0, f64::max));
    let marked = (ranks.slowest_rank).map(|rank| format!("; the slowest, rank {rank}, is marked"));
    let caption = format!("up to {most}{}", marked.unwrap_or_default());
    let title = if is_sampled {
        "Time outside MPI"
    } else {
        "Time in kernels"
    };
    let [first, last] = [first, last].map(|end| format!("rank {}", end.rank));
    heading(title) + &bars(&groups, true, [&first, &caption, &last])
}
