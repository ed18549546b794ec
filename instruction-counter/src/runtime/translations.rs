//! The code in an arena, and the meaning of its exits and counters.
//!
//! A branch whose destination has no translation yet goes to a stub, which names its [`Exit`] and
//! calls the dispatcher. Once there is a translation, the branch is linked straight to it.

use std::sync::Arc;

use kroof_process::threads::ThreadId;

use super::arena::{Arena, COUNTERS};
use super::bursts::{self, Shape};
use super::origins::Origins;
use super::trace::{self, VariableAccess};
use crate::cache_model::Hierarchy;
use crate::counted::{Block, BlockCount, Counted, Event};
use crate::counts::Quantity;

/// More code and more counters than any one block needs.
const BLOCK_BYTES: u64 = 512 * Block::MAX_INSTRUCTIONS as u64;
const BLOCK_COUNTERS: usize = 4 * Block::MAX_INSTRUCTIONS;

/// Why control left translated code. `target` is an address in the program.
#[derive(Clone, Copy)]
pub enum Exit {
    /// The context's `target` is not in the lookup table. This is exit number 0.
    Indirect,
    /// The branch at `link` is not linked.
    Direct { target: u64, link: u64 },
    /// The system call at `target` is about to be made, by the code at `resume`.
    SystemCall { target: u64, resume: u64 },
    /// The block at `target` needs room in the trace, and goes on at `resume`.
    TraceFull { target: u64, resume: u64 },
    /// The block at `target` has not begun, for want of fuel.
    OutOfFuel { target: u64 },
}

/// What the code records besides its counts.
pub enum Tracing {
    Nothing,
    /// Addresses, for this thread's share of the cache model.
    Caches(Box<Hierarchy>),
    /// Everything. Each block's record begins with its place here.
    Bursts(Vec<Shape>),
}

/// What one count of a counter adds to the sums.
pub type Price = Vec<(Quantity, u32)>;

/// The number of the stack that an access seemed to be in, when its block was first reached.
pub type Suspect = Option<u8>;

pub struct Translations {
    pub arena: Arena,
    pub tracing: Tracing,
    pub variable: Vec<VariableAccess>,
    /// Where the next hot and cold code goes.
    pub hot_end: u64,
    pub cold_end: u64,
    pub exits: Vec<Exit>,
    pub origins: Origins,
    /// Each counter's price, and the block whose executions it counts, if it does.
    counters: Vec<(Price, Option<Arc<Block>>)>,
}

impl Translations {
    pub fn new(arena: Arena, tracing: Tracing) -> Self {
        Self {
            tracing,
            variable: Vec::new(),
            hot_end: arena.addresses().hot().start,
            cold_end: arena.addresses().cold().start,
            exits: vec![Exit::Indirect],
            origins: Origins::of(arena.addresses().routines().start..arena.addresses().cold().end),
            counters: Vec::new(),
            arena,
        }
    }

    /// Returns the address of a new counter.
    pub fn add_counter(&mut self, price: Price, block: Option<Arc<Block>>) -> u64 {
        self.counters.push((price, block));
        self.arena.addresses().counter(self.counters.len() - 1)
    }

    pub fn is_full(&self) -> bool {
        self.hot_end + BLOCK_BYTES > self.arena.addresses().hot().end
            || self.cold_end + BLOCK_BYTES > self.arena.addresses().cold().end
            || self.counters.len() + BLOCK_COUNTERS > COUNTERS
    }

    /// Drops all blocks. They must have been drained.
    pub fn clear(&mut self) {
        let addresses = self.arena.addresses();
        if self.hot_end != addresses.hot().start {
            self.arena.data().lookup.fill(0);
        }
        (self.hot_end, self.cold_end) = (addresses.hot().start, addresses.cold().start);
        self.exits.truncate(1);
        self.counters.clear();
        self.variable.clear();
        if let Tracing::Bursts(shapes) = &mut self.tracing {
            shapes.clear();
        }
    }

    pub fn caches(&mut self) -> Option<&mut Hierarchy> {
        match &mut self.tracing {
            Tracing::Caches(caches) => Some(caches),
            _ => None,
        }
    }

    /// Empties the trace: into its own caches, or for a burst into `events` and the `caches` given.
    pub fn replay_trace(&mut self, mut caches: Option<&mut Hierarchy>, events: &mut Vec<Event>) {
        let (start, data) = (self.arena.addresses().trace(), self.arena.data());
        let end = std::mem::replace(&mut data.context.trace_cursor, start);
        let records = &data.trace[..(end - start) as usize / 8];
        match &mut self.tracing {
            Tracing::Nothing => {}
            Tracing::Caches(own) => trace::replay(records, &self.variable, own),
            Tracing::Bursts(shapes) => {
                caches
                    .as_deref_mut()
                    .into_iter()
                    .for_each(trace::follow_thread);
                bursts::replay(records, (shapes, &self.variable), caches, events);
            }
        }
    }

    /// Moves what the counters and the caches hold to `counted`, as the work of `thread`.
    pub fn drain(&mut self, thread: ThreadId, counted: &mut Counted) {
        if let Some(caches) = self.caches() {
            caches.settle(&mut counted.counts);
        }
        // Few blocks run between two readings, so zeroes are skipped in bulk.
        const BULK: usize = 32;
        let (values, _) = self.arena.data().counters.as_chunks_mut::<BULK>();
        for (values, counters) in values.iter_mut().zip(self.counters.chunks(BULK)) {
            if values.iter().fold(0, |any, value| any | value) == 0 {
                continue;
            }
            let values = values.iter_mut().map(std::mem::take);
            for (executions, (price, block)) in values.zip(counters).filter(|it| it.0 != 0) {
                for &(quantity, amount) in price {
                    let sum = &mut counted.counts[quantity];
                    *sum = sum.saturating_add(executions.saturating_mul(amount.into()));
                }
                counted.blocks.extend(block.clone().map(|block| BlockCount {
                    thread,
                    block,
                    executions,
                }));
            }
        }
    }
}
