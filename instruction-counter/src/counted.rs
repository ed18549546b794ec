//! The result of counting: sums, and how often each thread ran each basic block.

use std::ops::AddAssign;
use std::path::Path;
use std::sync::Arc;

use kroof_process::threads::ThreadId;

use crate::counts::Counts;

/// What a back end knows of a basic block from its encoding, in terms of no instruction set.
///
/// A branch into the middle of a block starts another, so blocks can overlap: an instruction ran as
/// often as all the blocks that hold it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    /// Its address in the module's ELF file, as `nm` gives it; with no module, in the process.
    pub offset: u64,
    /// The file that it is from, unless that cannot be read, as the vDSO cannot.
    pub module: Option<Arc<Path>>,
    /// The length of its code.
    pub bytes: u32,
    /// How many instructions it has.
    pub instructions: u32,
}

impl Block {
    pub(crate) const MAX_INSTRUCTIONS: usize = 256;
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

/// What a thread and the members of its teams did, outside the OpenMP runtime and the loader.
#[derive(Debug, Default)]
pub struct Counted {
    /// The sums over all blocks and threads.
    pub counts: Counts,
    /// Readings are only appended, which is cheap. So a thread's block can be here several times.
    pub(crate) blocks: Vec<BlockCount>,
}

impl Counted {
    pub(crate) const NOTHING: Self = Self {
        counts: Counts::ZERO,
        blocks: Vec::new(),
    };

    /// One entry for each thread and block that it ran, ordered by thread and offset.
    pub fn blocks(&mut self) -> &[BlockCount] {
        (self.blocks).sort_by(|a, b| (a.thread, &a.block).cmp(&(b.thread, &b.block)));
        self.blocks.dedup_by(|next, kept| {
            let is_same = (next.thread, &next.block) == (kept.thread, &kept.block);
            kept.executions += if is_same { next.executions } else { 0 };
            is_same
        });
        &self.blocks
    }
}

impl AddAssign for Counted {
    fn add_assign(&mut self, mut other: Self) {
        self.counts += &other.counts;
        // Merging before each growth keeps a long call's memory in proportion to its code.
        let wanted = self.blocks.len() + other.blocks.len();
        if wanted > self.blocks.capacity().max(4096) {
            let merged = self.blocks().len();
            self.blocks.reserve(merged);
        }
        self.blocks.append(&mut other.blocks);
    }
}
