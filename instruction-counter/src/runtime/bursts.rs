//! Bursts: short stretches of a count in which every block, access and subnormal number is recorded.
//!
//! A cache has a second translation of the code for them. *Fuel* says when to change over: the
//! plain translation spends one unit on each turn of a loop, and the traced one on each word that
//! it records. A block's record is its number, then its subnormal flag if it has one, then its
//! accesses as `trace` describes them.

use std::sync::Arc;

use super::trace::{self, BATCH_WORDS, VariableAccess};
use crate::cache_model::Hierarchy;
use crate::counted::{Block, Event};

/// More fuel than any run can spend.
pub const ENDLESS: u64 = 1 << 62;

/// When a thread's bursts begin, and how long they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BurstPlan {
    /// How many there are at most.
    pub bursts: u32,
    /// The turns of loops before the first.
    pub first_gap: u64,
    /// Those between the first and the second.
    pub gap: u64,
    /// Each further gap is so many times the one before.
    pub growth: u64,
    /// About how many blocks and accesses one holds.
    pub events: u64,
}

/// How far a thread has come in its plan.
#[derive(Clone, Copy)]
pub struct Progress {
    /// What is left of it.
    pub plan: BurstPlan,
    /// The number of the burst that is on, or next.
    pub number: u32,
    /// The batches that a burst still has; 0 between bursts.
    batches: u64,
}

impl Progress {
    pub fn new(plan: BurstPlan) -> Self {
        Self {
            plan,
            number: 0,
            batches: 0,
        }
    }

    pub fn is_in_burst(&self) -> bool {
        self.batches > 0
    }

    /// The same for a thread that joins this one, which has `fuel` left.
    pub fn handed_on(mut self, fuel: u64) -> Self {
        self.plan.first_gap = if self.is_in_burst() { 0 } else { fuel };
        Self { batches: 0, ..self }
    }

    /// The fuel to start with.
    pub fn begin(&mut self) -> u64 {
        match self.plan.first_gap {
            0 => self.refuel(),
            gap => gap.min(ENDLESS),
        }
    }

    /// Moves on when the fuel is spent, and returns more.
    pub fn refuel(&mut self) -> u64 {
        let plan = &mut self.plan;
        let batch = plan.events.clamp(1, BATCH_WORDS as u64);
        if self.batches == 1 {
            (self.batches, self.number) = (0, self.number + 1);
            let gap = plan.gap.clamp(1, ENDLESS);
            plan.gap = gap.saturating_mul(plan.growth);
            return gap;
        }
        if self.number >= plan.bursts {
            return ENDLESS;
        }
        self.batches = (self.batches.checked_sub(1)).unwrap_or(plan.events.div_ceil(batch).max(1));
        batch
    }
}

/// What is fixed about a block's record.
pub struct Shape {
    /// None for code that is not counted.
    pub block: Option<Arc<Block>>,
    pub has_subnormal_flag: bool,
    /// For each access: the place of its instruction in the block, and whether it loads.
    pub accesses: Vec<(u8, bool)>,
}

/// Turns `records` into `events`, and feeds them to the cache model if there is one.
pub fn replay(
    mut records: &[u64],
    (shapes, variable): (&[Shape], &[VariableAccess]),
    mut caches: Option<&mut Hierarchy>,
    events: &mut Vec<Event>,
) {
    // The cache model's windows are measured in the words of accesses alone.
    let mut length = 0;
    while let Some((&number, rest)) = records.split_first() {
        let shape = &shapes[number as usize];
        events.push(Event::Block(shape.block.clone()));
        let (flag, rest) = rest.split_at(shape.has_subnormal_flag.into());
        events.extend(flag.iter().any(|&it| it != 0).then_some(Event::Subnormal));
        records = rest;
        for &(instruction, loads) in &shape.accesses {
            let words = trace::decode(records, variable, |transfer, address, bytes| {
                if let Some(caches) = &mut caches {
                    trace::feed(caches, transfer, address, bytes);
                }
                let bytes = bytes.try_into().unwrap_or(u32::MAX);
                events.push(Event::Access {
                    instruction,
                    loads,
                    transfer,
                    address,
                    bytes,
                });
            });
            (records, length) = (&records[words..], length + words);
        }
    }
    caches
        .into_iter()
        .for_each(|caches| caches.end_batch(length));
}
