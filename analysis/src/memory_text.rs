//! The `memory` component's figures in words and rows, for the terminal and the page alike.

use kroof_core::profile::{DeepCopies, Memory, MemorySpace, Profile, TOOL_TIME, Views};

use crate::run_text::Names;
use crate::table::{Column, Table};
use crate::terminal::Terminal;
use crate::units::{self, NOT_MEASURED};

/// The terminal usually shows this many Views of a list.
pub(crate) const TERMINAL_ROWS: usize = 8;

/// One table of the memory section.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// What it lists.
    pub title: String,
    /// Each heading, and whether its column holds numbers.
    pub columns: Vec<(&'static str, bool)>,
    /// The cells, not yet escaped.
    pub rows: Vec<Vec<String>>,
    /// What to know about them.
    pub notes: Vec<String>,
}

/// The section for a terminal; empty without the `memory` component.
pub(crate) fn section(profile: &Profile, terminal: &Terminal, most_views: usize) -> String {
    let render = |listing: Listing| {
        let column = |&(heading, number)| {
            if number {
                Column::number(heading)
            } else {
                Column::text(heading)
            }
        };
        let mut table = Table::new(listing.columns.iter().map(column));
        listing.rows.iter().for_each(|row| table.row(row));
        let rows = if table.is_empty() {
            String::new()
        } else {
            table.render(terminal)
        };
        let notes: String = listing
            .notes
            .iter()
            .map(|note| terminal.paragraph("", note))
            .collect();
        terminal.heading(&listing.title) + &rows + &notes
    };
    listings(profile, most_views)
        .into_iter()
        .map(render)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The section's tables, the overview first, each naming at most `most_views` Views.
pub fn listings(profile: &Profile, most_views: usize) -> Vec<Listing> {
    let Some(memory) = &profile.memory else {
        return Vec::new();
    };
    let writer = Writer {
        profile,
        names: Names::of(&profile.tree),
        most_views,
    };
    let mut details: Vec<_> = memory
        .spaces
        .iter()
        .flat_map(|space| writer.space(space))
        .collect();
    details.push(copies(&memory.copies));
    details.retain(|listing| !listing.rows.is_empty());
    details.insert(0, overview(profile, memory));
    details
}

fn bytes(bytes: u64) -> String {
    units::bytes(bytes as f64)
}

fn count(count: u64) -> String {
    units::count(count as f64)
}

fn overview(profile: &Profile, memory: &Memory) -> Listing {
    let merged = profile.ranks.is_some();
    let mut columns = vec![
        ("Space", false),
        ("Peak", true),
        ("At the end", true),
        ("Allocated", true),
        ("Allocations", true),
    ];
    columns.extend(merged.then_some(("Sum of peaks", true)));
    let row = |space: &MemorySpace| {
        let mut row = vec![space.name.clone()];
        row.extend([space.peak.bytes, space.live_bytes, space.allocated_bytes].map(bytes));
        row.push(count(space.allocations));
        row.extend(merged.then(|| bytes(space.summed_peak_bytes)));
        row
    };
    let total = |name| {
        profile
            .tree
            .total(name)
            .map_or(NOT_MEASURED.into(), units::count)
    };
    let mut notes = vec![format!(
        "Peak RSS {}. Page faults: {} minor, {} major. Context switches: {} voluntary, {} involuntary.",
        memory
            .peak_rss
            .map_or("not measured, for want of /proc".into(), bytes),
        total("minor_page_faults"),
        total("major_page_faults"),
        total("voluntary_context_switches"),
        total("involuntary_context_switches"),
    )];
    notes.extend(merged.then(|| {
        "A peak is the largest of any one rank; all else is summed over the ranks.".into()
    }));
    notes.extend(
        memory
            .spaces
            .is_empty()
            .then(|| "Kokkos reported no allocation.".into()),
    );
    notes.extend(memory.spaces.iter().filter_map(|space| {
        Some(format!(
            "{} is an estimate: {}.",
            space.name,
            space.estimate.as_ref()?
        ))
    }));
    let live = memory.spaces.iter().flat_map(|space| &space.live);
    if profile.complete && !memory.spaces.is_empty() && live.clone().all(|views| views.internal) {
        notes.push("Every View was freed.".into());
    }
    let internal = live
        .filter(|views| views.internal)
        .fold(0, |sum, views| views.bytes.saturating_add(sum));
    notes.extend((internal > 0).then(|| {
        format!(
            "At the end Kokkos still held {} of its own buffers.",
            bytes(internal)
        )
    }));
    if memory.unmatched_frees > 0 {
        notes.push(format!(
            "Kokkos freed {} that it had not reported allocating, as it does with buffers from its start-up; no figure includes such memory.",
            units::counted(memory.unmatched_frees, "block")
        ));
    }
    Listing {
        title: "Memory".into(),
        columns,
        rows: memory.spaces.iter().map(row).collect(),
        notes,
    }
}

struct Writer<'a> {
    profile: &'a Profile,
    names: Names<'a>,
    most_views: usize,
}

impl Writer<'_> {
    fn place(&self, path: &[String]) -> String {
        if path.is_empty() {
            "(top level)".into()
        } else {
            self.names.place(path)
        }
    }

    fn space(&self, space: &MemorySpace) -> [Listing; 3] {
        let (name, peak) = (&space.name, &space.peak);
        let mut at_peak = self.views(
            format!("{name}: alive at the peak"),
            "Views",
            peak.views.iter(),
        );
        let rank = peak
            .rank
            .map(|rank| format!(" on rank {rank}"))
            .unwrap_or_default();
        let inside = if peak.path.is_empty() {
            String::new()
        } else {
            format!(", in {}", self.place(&peak.path))
        };
        // The report's other times leave kroof's out, so this one may lie beyond the run's end.
        let clock = if self.profile.tree.total(TOOL_TIME) > Some(0.0) {
            " (kroof's own time included)"
        } else {
            ""
        };
        at_peak.notes.push(format!(
            "The peak of {} came{rank} after {}{clock}{inside}.",
            bytes(peak.bytes),
            units::seconds(peak.seconds)
        ));

        let fate = if self.profile.complete {
            "never freed"
        } else {
            "alive when the profile was saved"
        };
        let live = self.views(
            format!("{name}: {fate}"),
            "Views",
            space.live.iter().filter(|views| !views.internal),
        );
        let mut repeated = self.views(
            format!("{name}: allocated again and again"),
            "Times",
            space.repeated.iter(),
        );
        repeated
            .notes
            .push("Allocate these once, outside the loop, and reuse them.".into());
        [at_peak, live, repeated]
    }

    fn views<'a>(
        &self,
        title: String,
        counted: &'static str,
        mut list: impl Iterator<Item = &'a Views>,
    ) -> Listing {
        let row = |views: &Views| {
            let label = if views.label.is_empty() {
                "(no label)".into()
            } else {
                views.label.clone()
            };
            vec![
                label,
                bytes(views.bytes),
                count(views.count),
                if views.folded {
                    String::new()
                } else {
                    self.place(&views.path)
                },
            ]
        };
        let mut rows: Vec<_> = list.by_ref().take(self.most_views).map(row).collect();
        let mut others = Views::others();
        list.for_each(|views| others.absorb(views));
        rows.extend((others.count > 0).then(|| row(&others)));
        let columns = vec![
            ("View", false),
            ("Total size", true),
            (counted, true),
            ("Allocated in", false),
        ];
        Listing {
            title,
            columns,
            rows,
            notes: Vec::new(),
        }
    }
}

fn copies(directions: &[DeepCopies]) -> Listing {
    let mut listing = Listing {
        title: "Deep copies".into(),
        ..Listing::default()
    };
    listing.columns = vec![
        ("Direction", false),
        ("Copies", true),
        ("Size", true),
        ("Rate", true),
    ];
    for copies in directions {
        let direction = copies
            .from
            .as_ref()
            .map_or(format!("fill of {}", copies.to), |from| {
                format!("{from} to {}", copies.to)
            });
        let bound = if copies.strided_bytes > 0 {
            "up to "
        } else {
            ""
        };
        let rate = copies
            .bytes_per_second
            .map_or(NOT_MEASURED.into(), units::bandwidth);
        listing.rows.push(vec![
            direction.clone(),
            count(copies.calls),
            format!("{bound}{}", bytes(copies.bytes)),
            rate,
        ]);
        if let (Some(reason), Some(_)) = (&copies.reason, &copies.from) {
            let untimed = bytes(copies.bytes.saturating_sub(copies.timed_bytes));
            listing.notes.push(format!(
                "{direction}: {untimed} are in no rate, since {reason}."
            ));
        }
        if copies.aliased_calls > 0 {
            let calls = units::counted(copies.aliased_calls, "more call");
            listing.notes.push(format!(
                "{direction}: {calls} copied a View onto itself, which moves nothing."
            ));
        }
    }
    listing
}
