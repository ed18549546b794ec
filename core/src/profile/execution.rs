//! What ran in a node, instruction by instruction: block counts, and bursts of traced accesses.
//!
//! Executions and instructions are totals over all of the node's calls, scaled as its
//! [`Work`](super::Work) is. Counts of traced events are left as they were seen, so they have a
//! meaning only as parts of the `traced` beside them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};
use super::code::Address;

/// The instructions behind a node's work. Only nodes with 0.1% of the run have it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Execution {
    /// All instructions, without those of the OpenMP runtime and the dynamic loader.
    pub instructions: f64,
    /// Those instructions by thread of the team, the launching thread first.
    pub by_thread: Vec<f64>,
    /// The instructions of each call's busiest thread, summed over the calls.
    pub on_busiest_thread: f64,
    /// The blocks that hold nearly all of the instructions, by their first address. Blocks overlap
    /// where a branch enters one in the middle.
    pub blocks: BTreeMap<Address, Block>,
    /// The traced loads and stores of data, by the address of their instruction.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub accesses: BTreeMap<Address, Access>,
    /// The memory that the accesses touched, by View label. The label `""` is all other memory.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub views: BTreeMap<String, ViewTrace>,
    /// At most this much data is touched by other kernels between two calls of this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_between_calls: Option<f64>,
}

/// A run of instructions that ends in a branch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Block {
    /// How many instructions it has.
    pub instructions: u32,
    /// How often it ran.
    pub executions: f64,
    /// What `executions` would be if every call ran it as seldom, and as often, as any counted call
    /// did. Only a kernel of which a sample of the calls was counted has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// The most threads that ran it in one call.
    pub threads: u32,
    /// Its executions inside bursts.
    #[serde(skip_serializing_if = "is_default")]
    pub traced: u64,
    /// Of those, how many ended in a branch that was taken.
    #[serde(skip_serializing_if = "is_default")]
    pub taken: u64,
    /// How many ended in a branch or an indirect jump that a simulated predictor got wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub mispredicted: u64,
    /// How many had a subnormal operand or result that the processor did not flush to zero.
    #[serde(skip_serializing_if = "is_default")]
    pub subnormal: u64,
    /// Where its indirect jump or call went, the last time that this was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Address>,
}

/// What one instruction's traced accesses did. Each lane of a gather is one access.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Access {
    /// How many were traced.
    pub traced: u64,
    /// The bytes that they loaded, by View label, which is `""` for other memory.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub read: BTreeMap<String, u64>,
    /// Those that they stored.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written: BTreeMap<String, u64>,
    /// The most common distance from one to the next, on one thread. Where the compiler has unrolled
    /// a loop, it is that of the loop as written: the copies of one access share their distance.
    pub stride: i64,
    /// How many kept that distance.
    pub at_stride: u64,
    /// The lines that they fetched into a simulated L1 cache, at the rate of a warm one.
    #[serde(skip_serializing_if = "is_default")]
    pub l1_misses: u64,
    /// Those of the lines that were new to their burst.
    #[serde(skip_serializing_if = "is_default")]
    pub new_lines: u64,
    /// How many L1 misses no prefetcher could foresee: they followed neither a stride nor a
    /// neighbouring line.
    #[serde(skip_serializing_if = "is_default")]
    pub scattered: u64,
    /// How many touched a line of which another thread wrote only other bytes meanwhile.
    #[serde(skip_serializing_if = "is_default")]
    pub falsely_shared: u64,
    /// How many touched bytes that another thread wrote during the call.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: u64,
    /// The store whose value most of these loads read, if it ran just before them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forwarded_from: Option<Address>,
}

/// How a node used one View.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ViewTrace {
    /// The size of its allocation; absent for other memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated_bytes: Option<u64>,
    /// The bytes of the distinct lines that the largest traced call touches, on all threads together.
    pub footprint: f64,
    /// The sum of the footprints of all calls.
    pub swept_bytes: f64,
    /// The lines that the simulated L1 cache fetched during bursts.
    pub lines_fetched: u64,
    /// The distinct bytes of those lines that were used before they left the cache.
    pub bytes_used: u64,
}

impl Execution {
    /// Adds other calls of the same label.
    pub fn absorb(&mut self, other: &Self) {
        self.instructions += other.instructions;
        self.on_busiest_thread += other.on_busiest_thread;
        let threads = self.by_thread.len().max(other.by_thread.len());
        self.by_thread.resize(threads, 0.0);
        for (mine, theirs) in self.by_thread.iter_mut().zip(&other.by_thread) {
            *mine += theirs;
        }
        for (address, theirs) in &other.blocks {
            self.blocks.entry(*address).or_default().absorb(theirs);
        }
        for (address, theirs) in &other.accesses {
            self.accesses.entry(*address).or_default().absorb(theirs);
        }
        for (label, theirs) in &other.views {
            let mine = self.views.entry(label.clone()).or_default();
            mine.allocated_bytes = mine.allocated_bytes.max(theirs.allocated_bytes);
            mine.footprint = mine.footprint.max(theirs.footprint);
            mine.swept_bytes += theirs.swept_bytes;
            add(&mut mine.lines_fetched, theirs.lines_fetched);
            add(&mut mine.bytes_used, theirs.bytes_used);
        }
        let between = (self.bytes_between_calls, other.bytes_between_calls);
        self.bytes_between_calls = either(between.0, between.1, f64::max);
    }
}

impl Block {
    /// Adds other runs of the same block.
    pub fn absorb(&mut self, other: &Self) {
        if self.range.or(other.range).is_some() {
            let [mine, theirs] = [&*self, other].map(|it| it.range.unwrap_or([it.executions; 2]));
            self.range = Some([mine[0] + theirs[0], mine[1] + theirs[1]]);
        }
        self.instructions = other.instructions;
        self.executions += other.executions;
        self.threads = self.threads.max(other.threads);
        add(&mut self.traced, other.traced);
        add(&mut self.taken, other.taken);
        add(&mut self.mispredicted, other.mispredicted);
        add(&mut self.subnormal, other.subnormal);
        self.destination = self.destination.or(other.destination);
    }
}

impl Access {
    fn absorb(&mut self, other: &Self) {
        // Views of other sizes have other strides, and each is as regular.
        if other.at_stride > self.at_stride {
            self.stride = other.stride;
        }
        add(&mut self.at_stride, other.at_stride);
        for (mine, theirs) in [
            (&mut self.read, &other.read),
            (&mut self.written, &other.written),
        ] {
            for (label, &bytes) in theirs {
                add(mine.entry(label.clone()).or_default(), bytes);
            }
        }
        add(&mut self.traced, other.traced);
        add(&mut self.l1_misses, other.l1_misses);
        add(&mut self.new_lines, other.new_lines);
        add(&mut self.scattered, other.scattered);
        add(&mut self.falsely_shared, other.falsely_shared);
        add(&mut self.shared, other.shared);
        self.forwarded_from = self.forwarded_from.or(other.forwarded_from);
    }
}

/// A damaged file may hold any number.
fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
