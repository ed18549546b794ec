//! The result of counting: sums, how often each thread ran each basic block, and bursts.

use std::ops::AddAssign;
use std::path::Path;
use std::sync::Arc;

use kroof_core::profile::Storage;
use kroof_process::threads::ThreadId;

use crate::cache_model::Transfer;
use crate::counts::{Counts, Gap};
use crate::runtime::unfollowed::Suspects;

/// A call that starts many teams keeps only the first of their bursts.
const MOST_BURSTS: usize = 1024;
const MOST_EVENTS: usize = 1 << 21;

/// What a back end knows of a basic block from its encoding, in terms of no instruction set.
///
/// A branch into the middle of a block starts another, so blocks can overlap: an instruction ran as
/// often as all the blocks that hold it.
#[derive(Debug)]
pub struct Block {
    /// Its address in the module's ELF file, as `nm` gives it; with no module, in the process.
    pub offset: u64,
    /// The file that it is from, unless that cannot be read, as the vDSO cannot.
    pub module: Option<Arc<Path>>,
    /// Its address in the process.
    pub address: u64,
    /// The length of its code.
    pub bytes: u32,
    /// How many instructions it has.
    pub instructions: u32,
    /// That of its dearest instruction.
    pub expense: Expense,
    /// A copy, since its library may be unloaded before it is described.
    pub(crate) code: Box<[u8]>,
    /// How far from its address each instruction starts.
    pub starts: Box<[u16]>,
    /// What each instruction's operand in memory, if it has one, seemed to be.
    pub storage: Box<[Storage]>,
}

/// How long an instruction can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expense {
    /// A few cycles, unless it waits for memory.
    Usual,
    /// Tens of cycles, as a division or an atomic update does; or it is a call.
    High,
    /// Any time: a system call, or a block copy.
    Unbounded,
}

impl Block {
    pub(crate) const MAX_INSTRUCTIONS: usize = 256;

    /// What tells it from other blocks, and as a rule from one that was at its address before.
    pub fn identity(&self) -> (u64, u64, u32) {
        (self.offset, self.address, self.bytes)
    }
}

/// How often one thread ran one block.
#[derive(Debug)]
pub struct BlockCount {
    /// The launching thread, or a member of a team.
    pub thread: ThreadId,
    /// The block.
    pub block: Arc<Block>,
    /// At least 1.
    pub executions: u64,
}

/// All that one thread did during a short stretch.
#[derive(Debug)]
pub struct Burst {
    /// That thread.
    pub thread: ThreadId,
    /// Bursts of one number began after the same work on each thread, so at about the same time.
    pub number: u32,
    /// In order. The first is a block.
    pub events: Vec<Event>,
}

/// A step of a [`Burst`].
#[derive(Debug)]
pub enum Event {
    /// A block begins; none if it is not counted.
    Block(Option<Arc<Block>>),
    /// That block meets a subnormal operand or result.
    Subnormal,
    /// It accesses memory, other than through the stack pointer. Each lane of a gather is one access.
    Access {
        /// The instruction's place in the block.
        instruction: u8,
        /// Whether it reads. One that also writes is a [`Transfer::Store`].
        loads: bool,
        /// What it means to a cache.
        transfer: Transfer,
        /// The first byte.
        address: u64,
        /// At least 1.
        bytes: u32,
    },
}

/// What a thread and the members of its teams did, outside the OpenMP runtime and the loader.
#[derive(Debug, Default)]
pub struct Counted {
    /// The sums over all blocks and threads.
    pub counts: Counts,
    /// Readings are only appended, which is cheap. So a thread's block can be here several times.
    pub(crate) blocks: Vec<BlockCount>,
    /// Those that a plan asked for.
    pub bursts: Vec<Burst>,
    /// What threads that were not followed did meanwhile.
    pub suspects: Suspects,
}

impl Counted {
    pub(crate) const NOTHING: Self = Self {
        counts: Counts::ZERO,
        blocks: Vec::new(),
        bursts: Vec::new(),
        suspects: Suspects::NONE,
    };

    /// A reason why the counts are too low; none if they are complete.
    pub fn gap(&self) -> Option<Gap> {
        let by_others = || self.suspects.have_worked().then_some(Gap::OtherThreads);
        self.counts.gaps().next().or_else(by_others)
    }

    /// Adds the sums of `other`, without its blocks and bursts.
    pub fn add_sums(&mut self, other: &Self) {
        self.counts += &other.counts;
        self.suspects.absorb(&other.suspects);
    }

    /// One entry for each thread and block that it ran, ordered by thread and offset.
    pub fn blocks(&mut self) -> &[BlockCount] {
        let key = |count: &BlockCount| (count.thread, count.block.identity());
        self.blocks.sort_by_key(key);
        self.blocks.dedup_by(|next, kept| {
            let is_same = key(next) == key(kept);
            kept.executions += if is_same { next.executions } else { 0 };
            is_same
        });
        &self.blocks
    }
}

impl AddAssign for Counted {
    fn add_assign(&mut self, mut other: Self) {
        self.add_sums(&other);
        // Merging before each growth keeps a long call's memory in proportion to its code.
        let wanted = self.blocks.len() + other.blocks.len();
        if wanted > self.blocks.capacity().max(4096) {
            let merged = self.blocks().len();
            self.blocks.reserve(merged);
        }
        self.blocks.append(&mut other.blocks);
        let events = || self.bursts.iter().map(|it| it.events.len()).sum::<usize>();
        if !other.bursts.is_empty() && self.bursts.len() < MOST_BURSTS && events() < MOST_EVENTS {
            self.bursts.append(&mut other.bursts);
        }
    }
}
