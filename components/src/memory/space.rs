//! The books of one memory space. Each event takes constant time, and the books have a fixed limit.

use std::collections::HashMap;

use kroof_core::component::PathId;
use kroof_core::profile::{MemoryPeak, MemorySpace, Views};

use super::history::History;

/// Allocations alive at once beyond this many are known only as a sum.
const MAX_LIVE: usize = 1 << 20;
/// Pairs of a label and a place beyond this many share the folded site.
const MAX_SITES: usize = 1 << 15;
/// Labels are told apart by this many bytes; Kokkos itself keeps about 100.
const MAX_LABEL_BYTES: usize = 256;
/// A site is in a loop once it has allocated again this often.
const REPEATS: u64 = 2;
const FOLDED: usize = 0;

/// Whether Kokkos allocated it for itself, and not for an object that the program owns.
fn is_internal(label: &str) -> bool {
    const OWNED: [&str; 3] = [
        "Kokkos::Random_",
        "Kokkos::SortImpl::",
        "Kokkos::MemoryPool",
    ];
    let begins = |start: &str| label.starts_with(start);
    (begins("Kokkos::") || begins("KokkosCuda::")) && !OWNED.into_iter().any(begins)
}

#[derive(Clone, Copy, Default)]
struct Amount {
    count: u64,
    bytes: u64,
}

impl Amount {
    fn add(&mut self, bytes: u64) {
        self.count += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }

    fn remove(&mut self, bytes: u64) {
        self.count = self.count.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(bytes);
    }
}

/// The allocations with one label at one place.
#[derive(Default)]
struct Site {
    ever: Amount,
    live: Amount,
    most_live: u64,
    /// What was live at peak number `peak`. It is copied at the site's first change after a peak,
    /// so that a new peak need not visit every site.
    saved: Amount,
    peak: u64,
}

impl Site {
    fn at_peak(&self, peak: u64) -> Amount {
        if self.peak == peak {
            self.saved
        } else {
            self.live
        }
    }

    fn before_change(&mut self, peak: u64) -> &mut Self {
        (self.saved, self.peak) = (self.at_peak(peak), peak);
        self
    }

    fn repeats(&self) -> bool {
        self.ever.count >= self.most_live + REPEATS
    }
}

pub(super) struct Space {
    pub name: String,
    sites: Vec<Site>,
    site_at: HashMap<PathId, HashMap<Box<str>, usize>>,
    unused_sites: Vec<usize>,
    /// New sites asked for since the last sweep.
    requests: usize,
    /// The site and size of each address.
    addresses: HashMap<usize, (usize, u64)>,
    unlisted: u64,
    overflowed: bool,
    ever: Amount,
    live: Amount,
    /// How many peaks there have been.
    peaks: u64,
    peak: (u64, f64, PathId),
    history: History,
}

impl Space {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            sites: vec![Site::default()],
            site_at: HashMap::new(),
            unused_sites: Vec::new(),
            requests: 0,
            addresses: HashMap::new(),
            unlisted: 0,
            overflowed: false,
            ever: Amount::default(),
            live: Amount::default(),
            peaks: 0,
            peak: (0, 0.0, PathId::ROOT),
            history: History::default(),
        }
    }

    pub fn allocate(
        &mut self,
        path: PathId,
        label: &str,
        address: usize,
        bytes: u64,
        seconds: f64,
    ) {
        // An address that is handed out again was freed, even if nobody said so.
        if let Some((site, bytes)) = self.addresses.remove(&address) {
            self.release(site, bytes);
        }
        let mut index = FOLDED;
        if self.addresses.len() < MAX_LIVE {
            let start = (0..=MAX_LABEL_BYTES.min(label.len()))
                .rev()
                .find_map(|end| label.get(..end));
            index = self.site(path, start.unwrap_or_default());
            self.addresses.insert(address, (index, bytes));
        } else {
            self.unlisted += 1;
            self.overflowed = true;
        }
        let site = self.sites[index].before_change(self.peaks);
        for amount in [
            &mut site.ever,
            &mut site.live,
            &mut self.ever,
            &mut self.live,
        ] {
            amount.add(bytes);
        }
        site.most_live = site.most_live.max(site.live.count);
        if self.live.bytes > self.peak.0 {
            self.peaks += 1;
            self.peak = (self.live.bytes, seconds, path);
        }
        self.history.record(seconds, self.live.bytes);
    }

    /// Whether the free matched an allocation. The size that was allocated is the one that counts.
    pub fn free(&mut self, address: usize, reported_bytes: u64, seconds: f64) -> bool {
        match self.addresses.remove(&address) {
            Some((site, bytes)) => self.release(site, bytes),
            None if self.unlisted > 0 => {
                self.unlisted -= 1;
                self.release(FOLDED, reported_bytes.min(self.sites[FOLDED].live.bytes));
            }
            None => return false,
        }
        self.history.record(seconds, self.live.bytes);
        true
    }

    fn release(&mut self, site: usize, bytes: u64) {
        self.sites[site]
            .before_change(self.peaks)
            .live
            .remove(bytes);
        self.live.remove(bytes);
    }

    fn site(&mut self, path: PathId, label: &str) -> usize {
        if let Some(&index) = self.site_at.get(&path).and_then(|labels| labels.get(label)) {
            return index;
        }
        self.requests += 1;
        if self.sites.len() < MAX_SITES {
            self.unused_sites.push(self.sites.len());
            self.sites.push(Site::default());
        } else if self.unused_sites.is_empty() && self.requests >= MAX_SITES / 4 {
            self.sweep();
        }
        let Some(index) = self.unused_sites.pop() else {
            return FOLDED;
        };
        self.site_at
            .entry(path)
            .or_default()
            .insert(label.into(), index);
        index
    }

    /// Forgets the sites that no list would show, as a program that numbers its labels leaves.
    fn sweep(&mut self) {
        self.requests = 0;
        self.site_at.retain(|_, labels| {
            labels.retain(|_, &mut index| {
                let site = &mut self.sites[index];
                let shown =
                    site.live.count > 0 || site.at_peak(self.peaks).count > 0 || site.repeats();
                if !shown {
                    *site = Site::default();
                    self.unused_sites.push(index);
                }
                shown
            });
            labels.shrink_to_fit();
            !labels.is_empty()
        });
    }

    /// The figures at `seconds`. `labels` spells a place out.
    pub fn summary(
        &self,
        seconds: f64,
        rank: Option<u32>,
        labels: &dyn Fn(PathId) -> Vec<String>,
    ) -> MemorySpace {
        let list =
            |amount: &dyn Fn(&Site) -> Amount, with_folded: bool| {
                let mut sites = Vec::new();
                for (&path, by_label) in &self.site_at {
                    let amounts = by_label
                        .iter()
                        .map(|(label, &index)| (amount(&self.sites[index]), &**label, path));
                    sites.extend(amounts.filter(|site| site.0.count > 0));
                }
                sites.sort_by_key(|&(amount, label, path)| {
                    (std::cmp::Reverse(amount.bytes), label, path)
                });
                let views = sites.iter().enumerate().map(
                    |(place, &(Amount { count, bytes }, label, path))| Views {
                        label: label.into(),
                        path: if place < Views::LISTED {
                            labels(path)
                        } else {
                            Vec::new()
                        },
                        count,
                        bytes,
                        internal: is_internal(label),
                        folded: place >= Views::LISTED,
                    },
                );
                let Amount { count, bytes } = amount(&self.sites[FOLDED]);
                let mut views: Vec<_> = views
                    .chain(with_folded.then(|| Views {
                        count,
                        bytes,
                        ..Views::others()
                    }))
                    .collect();
                Views::shorten(&mut views);
                views
            };
        let (bytes, peak_seconds, path) = self.peak;
        MemorySpace {
            name: self.name.clone(),
            allocations: self.ever.count,
            allocated_bytes: self.ever.bytes,
            live_bytes: self.live.bytes,
            peak: MemoryPeak {
                bytes,
                seconds: peak_seconds,
                path: labels(path),
                rank,
                views: list(&|site| site.at_peak(self.peaks), true),
                history: self.history.until(seconds),
            },
            summed_peak_bytes: bytes,
            live: list(&|site| site.live, true),
            repeated: list(&|site| if site.repeats() { site.ever } else { Amount::default() }, false),
            estimate: self.overflowed.then(|| format!("over {MAX_LIVE} allocations were alive at once, so some frees could not be matched")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: PathId = PathId(1);

    fn summary(space: &Space) -> MemorySpace {
        space.summary(1.0, None, &|path| vec![path.0.to_string()])
    }

    fn sizes(views: &[Views]) -> Vec<(&str, u64, u64)> {
        views
            .iter()
            .map(|views| (views.label.as_str(), views.count, views.bytes))
            .collect()
    }

    #[test]
    fn the_views_at_the_peak_outlast_later_changes() {
        let mut space = Space::new("Host");
        space.allocate(HERE, "early", 1, 50, 0.1);
        space.free(1, 50, 0.2);
        space.allocate(HERE, "a", 1, 30, 0.3);
        space.allocate(PathId(2), "b", 2, 40, 0.4);
        space.free(2, 40 + 128, 0.5);
        space.allocate(HERE, "a", 3, 5, 0.6);
        assert!(!space.free(99, 1000, 0.7));
        let MemorySpace {
            peak,
            live,
            live_bytes,
            repeated,
            ..
        } = summary(&space);
        assert_eq!(
            (peak.bytes, peak.seconds, peak.path),
            (70, 0.4, vec!["2".to_owned()])
        );
        assert_eq!(sizes(&peak.views), [("b", 1, 40), ("a", 1, 30)]);
        assert_eq!((sizes(&live), live_bytes), (vec![("a", 2, 35)], 35));
        assert_eq!(repeated, []);
    }

    #[test]
    fn only_what_is_freed_in_between_counts_as_repeated() {
        let mut space = Space::new("Host");
        for address in 10..20 {
            space.allocate(HERE, "kept", address, 8, 0.0);
            space.allocate(HERE, "temporary", 1, 16, 0.0);
            space.free(1, 16, 0.0);
        }
        assert_eq!(sizes(&summary(&space).repeated), [("temporary", 10, 160)]);
    }

    #[test]
    fn a_leaked_random_pool_is_the_programs_own() {
        let mut space = Space::new("Host");
        space.allocate(HERE, "Kokkos::Random_XorShift64::state", 1, 16, 0.0);
        space.allocate(HERE, "Kokkos::OpenMP::scratch_mem", 2, 8, 0.0);
        let live = summary(&space).live;
        assert_eq!((live[0].internal, live[1].internal), (false, true));
    }

    #[test]
    fn numbered_labels_neither_grow_the_books_nor_crowd_out_later_views() {
        let mut space = Space::new("Host");
        for step in 0..3 * MAX_SITES {
            space.allocate(HERE, &format!("step {step}"), 1, 8, 0.0);
            space.free(1, 8, 0.0);
        }
        space.allocate(HERE, "late", 1, 100, 0.0);
        assert_eq!(space.sites.len(), MAX_SITES);
        assert_eq!(sizes(&summary(&space).peak.views), [("late", 1, 100)]);
    }

    #[test]
    fn past_the_limit_of_addresses_the_sums_still_hold() {
        let mut space = Space::new("Host");
        let all = MAX_LIVE + 10;
        (0..all).for_each(|address| space.allocate(HERE, "cell", address, 2, 0.0));
        assert_eq!(space.addresses.len(), MAX_LIVE);
        assert!((0..all).all(|address| space.free(address, 2, 0.0)));
        let summary = summary(&space);
        assert_eq!(
            (summary.peak.bytes, summary.live_bytes),
            (2 * all as u64, 0)
        );
        assert_eq!(sizes(&summary.peak.views)[1], ("(other Views)", 10, 20));
        assert!(summary.estimate.is_some());
    }
}
