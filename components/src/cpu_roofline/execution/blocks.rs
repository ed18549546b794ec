//! The blocks that one path's counted calls ran, and which of them its profile keeps.

use std::collections::BTreeMap;
use std::sync::Arc;

use kroof_core::profile::{self, Address, Execution};
use kroof_instruction_counter::{Block, BlockCount, Expense};
use kroof_process::threads::ThreadId;

/// The kept blocks hold this share of the instructions, unless that takes more than `MOST_KEPT`.
const KEPT_SHARE: f64 = 0.995;
const MOST_KEPT: usize = 1000;
/// A team may spin for most of its instructions, so there the share is one of those that every call
/// runs, but of no less than this part of all.
const LEAST_STEADY: f64 = 0.02;
/// So many more may be kept for their expensive instructions.
const MOST_EXPENSIVE: usize = 100;
/// A division, an atomic update or a call is negligible if it is rarer than one instruction in this many.
const NEGLIGIBLE: f64 = 1e6;

/// One block, over the counted calls.
pub struct Tally {
    pub block: Arc<Block>,
    /// None outside all modules.
    pub place: Option<Address>,
    executions: u64,
    most_threads: u32,
    /// The latest call that ran it, and on how many threads.
    latest: (u64, u32),
    /// Its executions in the call that is being added.
    pending: u64,
    /// How many calls ran it, and its least and most executions in one of those.
    calls: u64,
    extremes: [u64; 2],
}

impl Tally {
    fn instructions(&self) -> f64 {
        self.executions as f64 * f64::from(self.block.instructions)
    }

    fn end_call(&mut self) {
        let executions = std::mem::take(&mut self.pending);
        if executions > 0 {
            let [least, most] = self.extremes;
            self.extremes = [least.min(executions), most.max(executions)];
            self.calls += 1;
        }
    }

    /// Its least and most executions in one of all counted `calls`.
    fn range(&self, calls: u64) -> [f64; 2] {
        let [least, most] = self.extremes.map(|it| it as f64);
        [if self.calls < calls { 0.0 } else { least }, most]
    }
}

#[derive(Default)]
pub struct Blocks {
    calls: u64,
    tallies: BTreeMap<(u64, u64, u32), Tally>,
    by_thread: Vec<f64>,
    on_busiest_thread: f64,
}

impl Blocks {
    /// Adds a call, whose `counts` are ordered by thread. Returns its instructions.
    pub fn add(
        &mut self,
        counts: &[BlockCount],
        launching_thread: ThreadId,
        mut locate: impl FnMut(&Block) -> Option<Address>,
    ) -> f64 {
        self.calls += 1;
        let mut by_thread = vec![0.0];
        for counts in counts.chunk_by(|a, b| a.thread == b.thread) {
            let mut instructions = 0.0;
            for count in counts {
                let block = &count.block;
                let tally = (self.tallies.entry(block.identity())).or_insert_with(|| Tally {
                    block: block.clone(),
                    place: locate(block),
                    executions: 0,
                    most_threads: 0,
                    latest: (0, 0),
                    pending: 0,
                    calls: 0,
                    extremes: [u64::MAX, 0],
                });
                let (call, threads) = tally.latest;
                tally.latest = (self.calls, if call == self.calls { threads + 1 } else { 1 });
                tally.most_threads = tally.most_threads.max(tally.latest.1);
                tally.executions += count.executions;
                tally.pending += count.executions;
                instructions += count.executions as f64 * f64::from(block.instructions);
            }
            match counts[0].thread == launching_thread {
                true => by_thread[0] = instructions,
                false => by_thread.push(instructions),
            }
        }
        for count in counts {
            (self.tallies.entry(count.block.identity())).and_modify(Tally::end_call);
        }
        (self.by_thread).resize(self.by_thread.len().max(by_thread.len()), 0.0);
        for (sum, instructions) in self.by_thread.iter_mut().zip(&by_thread) {
            *sum += instructions;
        }
        self.on_busiest_thread += by_thread.iter().copied().fold(0.0, f64::max);
        by_thread.iter().sum()
    }

    /// How many blocks it holds.
    pub fn count(&self) -> usize {
        self.tallies.len()
    }

    /// Those of all counted calls.
    pub fn instructions(&self) -> f64 {
        self.by_thread.iter().sum()
    }

    /// The blocks that are worth their place in a profile.
    pub fn kept(&self) -> Vec<(Address, &Tally)> {
        let all = self.instructions();
        let placed = self.tallies.values().filter_map(|it| Some((it.place?, it)));
        let mut kept: Vec<_> = placed.collect();
        kept.sort_by(|a, b| b.1.instructions().total_cmp(&a.1.instructions()));
        let steady = |it: &Tally| it.range(self.calls)[0] * f64::from(it.block.instructions);
        let steady = self.calls as f64 * self.tallies.values().map(steady).sum::<f64>();
        let whole = match self.by_thread.len() {
            1 => all,
            _ => steady.max(LEAST_STEADY * all),
        };
        let mut held = 0.0;
        let is_needed = |(_, tally): &&(_, &Tally)| {
            let before = held;
            held += tally.instructions();
            before < all - (1.0 - KEPT_SHARE) * whole
        };
        let mut rest = kept.split_off(kept.iter().take(MOST_KEPT).take_while(is_needed).count());
        rest.retain(|(_, tally)| match tally.block.expense {
            Expense::Usual => false,
            Expense::High => tally.executions as f64 * NEGLIGIBLE >= all,
            Expense::Unbounded => true,
        });
        rest.sort_by_key(|(_, it)| std::cmp::Reverse((it.block.expense, it.executions)));
        kept.extend(rest.into_iter().take(MOST_EXPENSIVE));
        kept
    }

    /// The counts of the `kept` blocks and of the threads, scaled to so many `instructions`.
    /// `calls` are those of the kernel, if it is one.
    pub fn execution(
        &self,
        kept: &[(Address, &Tally)],
        instructions: f64,
        calls: Option<u64>,
    ) -> Execution {
        let calls = calls.filter(|&calls| calls > self.calls);
        let scale = instructions / self.instructions();
        let scaled = |count: f64| (count * scale).round();
        let mut execution = Execution {
            instructions: scaled(self.instructions()),
            by_thread: self.by_thread.iter().copied().map(scaled).collect(),
            on_busiest_thread: scaled(self.on_busiest_thread),
            ..Execution::default()
        };
        // A library that is loaded twice has its blocks twice.
        for (place, tally) in kept {
            let block: &mut profile::Block = execution.blocks.entry(*place).or_default();
            block.absorb(&profile::Block {
                instructions: tally.block.instructions,
                executions: scaled(tally.executions as f64),
                range: calls.map(|calls| tally.range(self.calls).map(|it| it * calls as f64)),
                threads: tally.most_threads,
                ..Default::default()
            });
        }
        execution
    }
}
