//! The events of a trace, kept until a limit and counted after it.

use std::collections::HashMap;
use std::sync::Arc;

use kroof_core::component::{PathId, PerPath};
use kroof_core::profile::Kind;

/// The text that a timeline may hold; later labels read as [`UNNAMED`].
const MAX_LABEL_BYTES: usize = 8 << 20;
const UNNAMED: &str = "(too many labels)";
/// The `end` of what has not ended.
pub(super) const OPEN: u64 = u64::MAX;

/// A row of the timeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Track {
    /// A launching thread, by its id in the operating system.
    Thread(u32),
    /// The sections, which overlap freely.
    Sections,
    Stream {
        device: u16,
        stream: u32,
    },
}

/// Something that happened. Times are those of [`super::now`].
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub track: Track,
    pub kind: Kind,
    /// An index into [`Timeline::labels`].
    pub label: u32,
    /// For device work, the label of the Kokkos call that launched it.
    pub launched_by: Option<u32>,
    /// What a copy moves; 0 for all else.
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    /// Whether counting slowed it.
    pub disturbed: bool,
    /// Whether it ended at some unknown time before `end`.
    pub abandoned: bool,
}

impl Span {
    pub fn new(track: Track, kind: Kind, start: u64, end: u64) -> Self {
        Self {
            track,
            kind,
            label: 0,
            launched_by: None,
            bytes: 0,
            start,
            end,
            disturbed: false,
            abandoned: false,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Timeline {
    pub spans: Vec<Span>,
    pub labels: Vec<Arc<str>>,
    pub dropped: u64,
    /// When the earliest dropped event began.
    pub first_drop: Option<u64>,
    /// What host and device may still add. The device's records come late, so it has its own room.
    room: [usize; 2],
    label_bytes: usize,
    label_ids: HashMap<Arc<str>, u32>,
    path_labels: PerPath<u32>,
}

impl Timeline {
    pub fn with_limit(limit: usize) -> Self {
        Self {
            room: [limit; 2],
            labels: vec![UNNAMED.into()],
            ..Self::default()
        }
    }

    /// Keeps `span` under `label` if there is room, and returns its index.
    pub fn add(&mut self, mut span: Span, label: &str) -> Option<usize> {
        self.take_room(&span)?;
        span.label = self.label_id(label);
        Some(self.push(span))
    }

    /// Likewise for the call at `path`. Its label is kept in any case, for the device's records.
    pub fn add_call(&mut self, mut span: Span, label: &str, path: PathId) -> Option<usize> {
        // Past the limit of paths, many labels share one.
        let known = self
            .path_labels
            .get(path)
            .copied()
            .filter(|&id| *self.labels[id as usize] == *label);
        span.label = known.unwrap_or_else(|| self.label_id(label));
        *self.path_labels.entry(path) = span.label;
        self.take_room(&span)?;
        Some(self.push(span))
    }

    /// Keeps device work that the call at `path` launched, under that call's label if it has no name.
    pub fn add_launched(&mut self, mut span: Span, name: Option<&str>, path: PathId) {
        if self.take_room(&span).is_some() {
            span.launched_by = self.path_labels.get(path).copied();
            span.label = name.map_or(span.launched_by.unwrap_or(0), |name| self.label_id(name));
            self.push(span);
        }
    }

    fn take_room(&mut self, span: &Span) -> Option<()> {
        let room = &mut self.room[usize::from(matches!(span.track, Track::Stream { .. }))];
        let Some(left) = room.checked_sub(1) else {
            self.dropped += 1;
            self.first_drop = Some(
                self.first_drop
                    .map_or(span.start, |first| first.min(span.start)),
            );
            return None;
        };
        *room = left;
        Some(())
    }

    fn push(&mut self, span: Span) -> usize {
        self.spans.push(span);
        self.spans.len() - 1
    }

    fn label_id(&mut self, label: &str) -> u32 {
        if let Some(&id) = self.label_ids.get(label) {
            return id;
        }
        if self.label_bytes + label.len() > MAX_LABEL_BYTES {
            return 0;
        }
        let (label, id) = (Arc::<str>::from(label), self.labels.len() as u32);
        self.label_bytes += label.len() + 64;
        self.labels.push(Arc::clone(&label));
        self.label_ids.insert(label, id);
        id
    }
}
