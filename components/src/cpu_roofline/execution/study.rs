//! Turns one call's bursts into what its instructions, branches and Views did.

use std::sync::Arc;

use kroof_core::profile::{self, Address, Execution, Storage};
use kroof_instruction_counter::{Block, BlockCount, Burst, CacheLevel, Event, Transfer};
use rustc_hash::FxHashMap;

use super::branches::{Branch, Predictor};
use super::first_level::{FirstLevel, LINE, lines};
use super::footprints::Footprints;
use super::sharing::Writers;
use super::site::Site;
use super::strides::before_unrolling;

/// The first quarter of a burst, but no more events than this, only warms the cache.
const MOST_WARMING: usize = 4096;
/// A load takes its value straight from a store that is at most so many blocks before it.
const FORWARDING_REACH: u64 = 16;
/// A prefetcher follows a distance that has come this often, and lines this near a recent miss.
const LEARNT: u64 = 4;
const NEAR_LINES: u64 = 2;

struct Traced {
    block: Arc<Block>,
    /// By instruction, once it has made an access.
    sites: Vec<Option<usize>>,
    branch: Branch,
    taken: u64,
    subnormal: u64,
    destination: Option<u64>,
}

pub struct Study<'a> {
    blocks: Vec<Traced>,
    block_at: FxHashMap<u64, usize>,
    sites: Vec<Site>,
    site_at: FxHashMap<u64, usize>,
    footprints: Footprints<'a>,
    writers: Writers,
    cache: FirstLevel,
    predictor: Predictor,
    /// By a hash of the address, the site that stored there last.
    stores: [usize; 256],
    recent_misses: [u64; 32],
    misses: usize,
    /// Counts of the bursts and of the runs of blocks so far.
    burst: u32,
    run: u64,
}

impl<'a> Study<'a> {
    pub fn of(bursts: &[Burst], footprints: Footprints<'a>, l1: CacheLevel) -> Self {
        let mut study = Self {
            blocks: Vec::new(),
            block_at: FxHashMap::default(),
            sites: Vec::new(),
            site_at: FxHashMap::default(),
            footprints,
            writers: Writers::of(bursts),
            cache: FirstLevel::new(l1),
            predictor: Predictor::new(),
            stores: [0; 256],
            recent_misses: [0; 32],
            misses: 0,
            burst: 0,
            run: 0,
        };
        bursts.iter().for_each(|burst| study.add(burst));
        study
    }

    fn add(&mut self, burst: &Burst) {
        self.burst += 1;
        let (warming, mut current) = (MOST_WARMING.min(burst.events.len() / 4), None);
        for (position, event) in burst.events.iter().enumerate() {
            match (event, current) {
                (Event::Block(next), _) => current = self.go(current, next.as_ref()),
                (Event::Subnormal, Some(block)) => self.blocks[block].subnormal += 1,
                (
                    &Event::Access {
                        instruction,
                        loads,
                        transfer,
                        address,
                        bytes,
                    },
                    Some(block),
                ) => {
                    let site = self.site(block, instruction.into());
                    let phase = usize::from(position >= warming);
                    self.access(burst, site, phase, (loads, transfer), address, bytes);
                }
                (_, None) => {}
            }
        }
        self.cache
            .flush()
            .for_each(|line| self.footprints.evict(line));
    }

    /// Follows the end of the block `from`, and returns the place of the `next`.
    fn go(&mut self, from: Option<usize>, next: Option<&Arc<Block>>) -> Option<usize> {
        self.run += 1;
        let destination = next.map(|block| block.address);
        if let Some(from) = from.map(|from| &mut self.blocks[from]) {
            let (address, bytes) = (from.block.address, u64::from(from.block.bytes));
            self.predictor
                .run(&mut from.branch, address, destination.unwrap_or(0));
            from.taken += u64::from(destination != Some(address + bytes));
            // A lazy binding goes elsewhere only the first time.
            from.destination = destination;
        }
        let block = next?;
        Some(*self.block_at.entry(block.address).or_insert_with(|| {
            self.blocks.push(Traced {
                block: Arc::clone(block),
                sites: vec![None; block.storage.len()],
                branch: Branch::default(),
                taken: 0,
                subnormal: 0,
                destination: None,
            });
            self.blocks.len() - 1
        }))
    }

    fn site(&mut self, block: usize, instruction: usize) -> usize {
        let Traced { block, sites, .. } = &mut self.blocks[block];
        *sites[instruction].get_or_insert_with(|| {
            let address = block.address + u64::from(block.starts[instruction]);
            *self.site_at.entry(address).or_insert_with(|| {
                let mut site = Site::default();
                (site.address, site.is_data) =
                    (address, block.storage[instruction] == Storage::Data);
                self.sites.push(site);
                self.sites.len() - 1
            })
        })
    }

    fn access(
        &mut self,
        burst: &Burst,
        number: usize,
        phase: usize,
        (loads, transfer): (bool, Transfer),
        address: u64,
        bytes: u32,
    ) {
        let (stores, slot) = (
            transfer != Transfer::Load,
            (address >> 2) as usize % self.stores.len(),
        );
        let store = self.stores[slot];
        let (in_burst, run, stored_at, _, has_stored) = self.sites[store].last;
        let is_fresh = has_stored && in_burst == self.burst && self.run - run <= FORWARDING_REACH;
        let site = &mut self.sites[number];
        if loads && is_fresh && stored_at == address {
            site.forward_from(store);
        }
        if stores {
            self.stores[slot] = number;
        }
        let now = (self.burst, self.run, address, bytes, stores);
        let (in_burst, run, before, ..) = std::mem::replace(&mut site.last, now);
        let repeats =
            (in_burst == self.burst).then(|| site.strides.add(address.wrapping_sub(before) as i64));
        site.misses[phase].runs += u64::from(run != self.run);
        site.misses[phase].accesses += 1;
        if !site.is_data {
            return;
        }

        let bytes = u64::from(bytes);
        let (view, usage) = site.use_at(address, &mut self.footprints);
        usage.read += u64::from(loads) * bytes;
        usage.written += u64::from(stores) * bytes;
        if bytes > 4 * LINE {
            usage.new_lines[phase] += bytes / LINE;
            site.misses[phase].l1 += bytes / LINE;
            return self.footprints.sweep(view, bytes / LINE);
        }
        let (mut l1, mut is_scattered, mut others, mut overlap) = (0, false, 0, 0);
        for (line, used) in lines(address, bytes) {
            let written = self.writers.others(burst, line);
            (others, overlap) = (others | written, overlap | written & used);
            let Some(evicted) = self.cache.touch(line, used, view) else {
                continue;
            };
            self.footprints.evict(evicted);
            usage.new_lines[phase] += u64::from(self.footprints.fetch(view, line, self.burst));
            let is_near = |recent: &u64| recent.abs_diff(line) <= NEAR_LINES;
            is_scattered |=
                repeats.is_some_and(|it| it < LEARNT) && !self.recent_misses.iter().any(is_near);
            self.recent_misses[self.misses % self.recent_misses.len()] = line;
            (self.misses, l1) = (self.misses + 1, l1 + 1);
        }
        site.misses[phase].l1 += l1;
        site.misses[phase].scattered += u64::from(is_scattered);
        site.shared += u64::from(overlap != 0);
        site.falsely_shared += u64::from(others != 0 && overlap == 0);
    }

    /// What was traced, of a call that ran these `counts`. `locate` names an address in the process.
    pub fn finish(
        mut self,
        counts: &[BlockCount],
        locate: impl Fn(u64) -> Option<Address>,
    ) -> Execution {
        for BlockCount {
            block, executions, ..
        } in counts
        {
            for start in &block.starts {
                if let Some(&site) = self.site_at.get(&(block.address + u64::from(*start))) {
                    self.sites[site].executions += *executions as f64;
                }
            }
        }
        let mut accesses: Vec<_> = self
            .sites
            .iter()
            .map(|it| it.finish(&mut self.footprints))
            .collect();
        let mut execution = Execution::default();
        for traced in &self.blocks {
            let sites = || {
                traced
                    .sites
                    .iter()
                    .flatten()
                    .map(|&number| (number, &self.sites[number]))
            };
            let kind = |site: &Site| {
                (
                    site.view(),
                    site.strides.most_common().0,
                    site.last.3,
                    site.last.4,
                )
            };
            for (number, site) in sites() {
                let copies = sites().filter(|(_, other)| kind(other) == kind(site));
                let stride = before_unrolling(kind(site).1, copies.map(|(_, it)| it.last.2));
                let known = &mut accesses[number].stride;
                *known = std::cmp::min_by_key(*known, stride, |it| it.unsigned_abs());
            }
            let block = profile::Block {
                instructions: traced.block.instructions,
                traced: traced.branch.runs,
                taken: traced.taken,
                mispredicted: traced.branch.misses(),
                subnormal: traced.subnormal,
                destination: traced.destination.and_then(&locate),
                ..Default::default()
            };
            execution
                .blocks
                .extend(locate(traced.block.address).map(|place| (place, block)));
        }
        for (site, mut access) in self.sites.iter().zip(accesses) {
            access.forwarded_from = site
                .forwarded_from()
                .and_then(|store| locate(self.sites[store].address));
            // Of the stack, only what a load waits for is of interest.
            let place =
                locate(site.address).filter(|_| site.is_data || access.forwarded_from.is_some());
            execution
                .accesses
                .extend(place.map(|place| (place, access)));
        }
        execution.views = self.footprints.finish();
        execution
    }
}
