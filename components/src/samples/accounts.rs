//! The sums for each call path, in bounded memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use kroof_core::profile::{Address, ModuleId, PageFaults, Samples, ThreadTime};

use rustc_hash::FxHashMap;

use super::log::Tag;
use super::pace::BASE_PERIOD;

/// The most addresses and Views that all accounts hold together.
const MOST_ENTRIES: usize = 1 << 16;
/// The most rows for threads other than the launching one, likewise.
const MOST_ROWS: usize = 1 << 16;
/// A lack of samples shows time in the operating system only from so many standard errors on.
const SIGNIFICANT: f64 = 2.0;
/// The row of the launching thread.
pub const LAUNCHER: usize = 0;

/// One thread's seconds.
#[derive(Debug, Default)]
pub struct Row {
    /// Running, while it was sampled and while it was not.
    pub sampled: f64,
    pub unsampled: f64,
    pub preempted: f64,
    user: f64,
    modules: BTreeMap<ModuleId, f64>,
}

#[derive(Debug, Default)]
struct Account {
    seconds: f64,
    count: u64,
    addresses: BTreeMap<Address, f64>,
    rows: BTreeMap<usize, Row>,
    /// Whether a thread went without a row.
    is_partial: bool,
    faults: f64,
    fault_addresses: BTreeMap<Address, f64>,
    fault_views: BTreeMap<Arc<str>, f64>,
}

#[derive(Default)]
pub struct Accounts {
    by_tag: FxHashMap<Tag, Account>,
    entries: usize,
    rows: usize,
    /// Whether accounts had to be closed for their rows.
    pub has_evicted: bool,
}

/// Adds `weight` under `key`, and returns the number of new entries.
fn add<K: Ord>(sums: &mut BTreeMap<K, f64>, key: Option<K>, weight: f64) -> usize {
    let before = sums.len();
    if let Some(key) = key {
        *sums.entry(key).or_default() += weight;
    }
    sums.len() - before
}

fn scaled<K: Ord + Clone>(sums: &BTreeMap<K, f64>, factor: f64) -> BTreeMap<K, f32> {
    let scale = |(key, sum): (&K, &f64)| (key.clone(), (sum * factor) as f32);
    sums.iter().map(scale).collect()
}

impl Accounts {
    pub fn add_seconds(&mut self, tag: Tag, seconds: f64) {
        self.by_tag.entry(tag).or_default().seconds += seconds;
    }

    pub fn row(&mut self, tag: Tag, number: usize) -> Option<&mut Row> {
        let Account {
            rows, is_partial, ..
        } = self.by_tag.entry(tag).or_default();
        if number != LAUNCHER && !rows.contains_key(&number) {
            if self.rows == MOST_ROWS {
                *is_partial = true;
                return None;
            }
            self.rows += 1;
        }
        Some(rows.entry(number).or_default())
    }

    pub fn add_sample(&mut self, tag: Tag, row: usize, address: Option<Address>, seconds: f64) {
        let Some(row) = self.row(tag, row) else {
            return;
        };
        row.user += seconds;
        add(&mut row.modules, address.map(|it| it.module), seconds);
        let account = self.by_tag.entry(tag).or_default();
        account.count += 1;
        self.entries += add(&mut account.addresses, address, seconds);
    }

    pub fn add_faults(
        &mut self,
        tag: Tag,
        address: Option<Address>,
        view: Option<Arc<str>>,
        count: f64,
    ) {
        let account = self.by_tag.entry(tag).or_default();
        account.faults += count;
        self.entries += add(&mut account.fault_addresses, address, count);
        self.entries += add(&mut account.fault_views, view, count);
    }

    /// Closes the accounts that lack rows and those with the least time, until half of the rows are free.
    fn evict(&mut self) {
        let whole = self.by_tag.drain().filter(|it| !it.1.is_partial);
        let mut accounts: Vec<_> = whole.collect();
        accounts.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
        (self.rows, self.has_evicted) = (0, true);
        for (tag, account) in accounts {
            let rows = self.rows + account.rows.range(LAUNCHER + 1..).count();
            if rows <= MOST_ROWS / 2 {
                self.rows = rows;
                self.by_tag.insert(tag, account);
            }
        }
    }

    /// If there are too many rows or entries, forgets the least.
    pub fn prune(&mut self) {
        if self.rows == MOST_ROWS {
            self.evict();
        }
        if self.entries > MOST_ENTRIES {
            let accounts = &mut self.by_tag;
            self.entries = thin_out(accounts.values_mut().map(|it| &mut it.addresses))
                + thin_out(accounts.values_mut().map(|it| &mut it.fault_addresses))
                + thin_out(accounts.values_mut().map(|it| &mut it.fault_views));
        }
    }

    /// None if `tag` has had no time.
    pub fn samples(&self, tag: Tag) -> Option<Samples> {
        let account = self.by_tag.get(&tag).filter(|it| it.seconds > 0.0)?;
        let asleep = Row::default();
        let launcher = account.rows.get(&LAUNCHER).unwrap_or(&asleep);
        let others = account.rows.range(LAUNCHER + 1..).map(|(_, row)| row);
        let rows = std::iter::once(launcher).chain(others);
        let sampled: f64 = account.rows.values().map(|row| row.user).sum();
        let period = match account.count {
            0 => BASE_PERIOD as f64 * 1e-9,
            count => sampled / count as f64,
        };
        let watched = account.rows.values().map(|row| row.sampled).sum();
        let of_all = user_share(sampled, watched, period, 1.0);
        let of_row = |row: &Row| {
            row.thread_time(
                account.seconds,
                user_share(row.user, row.sampled, period, of_all),
            )
        };
        let threads: Vec<_> = rows.map(of_row).collect();
        let user: f64 = threads.iter().filter_map(|it| it.user_seconds).sum();
        Some(Samples {
            seconds: account.seconds,
            counted: tag.is_counted(),
            count: account.count,
            addresses: scaled(&account.addresses, user / sampled),
            threads,
            stacks: Default::default(),
            page_faults: PageFaults {
                count: account.faults,
                addresses: scaled(&account.fault_addresses, 1.0),
                views: (account.fault_views.iter())
                    .map(|(label, &count)| (label.to_string(), count as f32))
                    .collect(),
            },
        })
    }
}

/// The part of `watched` seconds in which the program itself ran, if samples stand for `user` of them.
/// It is `expected` unless they show otherwise: cutting chance off at 1 would invent system time.
fn user_share(user: f64, watched: f64, period: f64, expected: f64) -> f64 {
    let (share, error) = (user / watched, (period / watched).sqrt());
    match (share - expected).abs() > SIGNIFICANT * error {
        true => share.min(1.0),
        false => expected,
    }
}

impl Row {
    fn thread_time(&self, seconds: f64, user_share: f64) -> ThreadTime {
        let running = (self.sampled + self.unsampled).min(seconds);
        let preempted = self.preempted.min(seconds - running);
        // The samples stand for the time that had none too.
        let user = (self.sampled > 0.0 || running == 0.0).then_some(user_share * running);
        ThreadTime {
            user_seconds: user,
            running_seconds: running,
            preempted_seconds: preempted,
            blocked_seconds: seconds - running - preempted,
            modules: scaled(&self.modules, user.unwrap_or(0.0) / self.user),
        }
    }
}

/// Drops the rarest entries until they take at most a quarter of the limit. Returns how many are left.
fn thin_out<'a, K: Ord + 'a>(maps: impl Iterator<Item = &'a mut BTreeMap<K, f64>>) -> usize {
    let maps: Vec<_> = maps.collect();
    let mut weights: Vec<f64> = maps.iter().flat_map(|map| map.values().copied()).collect();
    let kept = MOST_ENTRIES / 4;
    if weights.len() <= kept {
        return weights.len();
    }
    let (_, &mut least, _) = weights.select_nth_unstable_by(kept, |a, b| b.total_cmp(a));
    let prune = |map: &mut BTreeMap<K, f64>| {
        map.retain(|_, weight| *weight > least);
        map.len()
    };
    maps.into_iter().map(prune).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_samples_on_many_threads_show_no_system_time_unless_they_are_missing() {
        let user_seconds = |samples: fn(usize) -> usize| {
            let mut accounts = Accounts::default();
            accounts.add_seconds(Tag::ROOT, 0.1);
            for thread in 0..64 {
                accounts.row(Tag::ROOT, thread).unwrap().sampled = 0.1;
                (0..samples(thread))
                    .for_each(|_| accounts.add_sample(Tag::ROOT, thread, None, 0.1));
            }
            let threads = accounts.samples(Tag::ROOT).unwrap().threads;
            threads
                .iter()
                .map(|it| it.user_seconds.unwrap())
                .sum::<f64>()
        };
        assert!((user_seconds(|thread| 2 * (thread % 2)) - 6.4).abs() < 1e-9);
        assert!((user_seconds(|thread| thread % 2) - 3.2).abs() < 1e-9);
    }

    #[test]
    fn short_paths_make_way_for_the_rows_of_a_long_one_that_comes_late() {
        let mut accounts = Accounts::default();
        let tag = |path| Tag::new(kroof_core::component::PathId(path), true);
        for (path, seconds) in (1..2000).map(|it| (it, 1e-3)).chain([(2000, 1.0); 2]) {
            accounts.add_seconds(tag(path), seconds);
            (0..128).for_each(|thread| _ = accounts.row(tag(path), thread));
            accounts.prune();
        }
        assert_eq!(accounts.samples(tag(2000)).unwrap().threads.len(), 128);
        assert!(accounts.by_tag.values().all(|it| it.rows.len() == 128));
        assert!(accounts.by_tag.len() * 127 <= MOST_ROWS);
    }

    #[test]
    fn rare_addresses_make_way_for_a_hot_one_that_comes_late() {
        let at = |offset| Address {
            module: ModuleId(1),
            offset,
        };
        let mut accounts = Accounts::default();
        for offset in 1..=3 * MOST_ENTRIES as u64 {
            accounts.add_sample(Tag::ROOT, LAUNCHER, Some(at(offset)), 1.0);
            if offset > 2 * MOST_ENTRIES as u64 + 100 {
                accounts.add_sample(Tag::ROOT, LAUNCHER, Some(at(0)), 1.0);
            }
            accounts.prune();
        }
        let addresses = &accounts.by_tag[&Tag::ROOT].addresses;
        assert!(addresses.len() <= MOST_ENTRIES);
        assert_eq!(addresses[&at(0)], MOST_ENTRIES as f64 - 100.0);
    }
}
