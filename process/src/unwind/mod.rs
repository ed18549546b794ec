//! Finds the callers in a copy of a thread's stack, by the modules' unwind tables.

#[cfg(target_arch = "aarch64")]
mod aarch64;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use framehop::{CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module};
use framehop::{Unwinder as _, UnwinderNative};

#[cfg(target_arch = "aarch64")]
pub use self::aarch64::unsigned;
use crate::images::Image;

/// The tables of all modules together are copied up to this size.
const MOST_TABLE_BYTES: u64 = 64 << 20;
const MOST_FRAMES: usize = 128;

/// A return address from a stack. Only Arm signs them.
#[cfg(not(target_arch = "aarch64"))]
#[inline(always)]
pub fn unsigned(address: u64) -> u64 {
    address
}

/// A thread's registers, and the top of its stack.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The instruction that it is about to run.
    pub instruction: u64,
    /// The stack pointer.
    pub stack: u64,
    /// The frame pointer; 0 if it is not known.
    pub frame: u64,
    /// On Arm, the link register; likewise.
    pub link: u64,
    /// The stack, from its pointer up.
    pub words: Vec<u64>,
}

/// Keeps a copy of the tables of each module that it has met, which a `dlclose` cannot take away.
#[derive(Default)]
pub struct Unwinder {
    unwinder: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// By the start of their addresses, each with the size of its tables.
    known: BTreeMap<u64, (Image, u64)>,
}

/// Up to `bytes` of this process's memory, read so that an address that is gone is only an error.
pub fn read_memory(address: u64, bytes: usize) -> Vec<u8> {
    let mut buffer = vec![0; bytes];
    let read = File::open(crate::procfs::own("mem"))
        .and_then(|memory| memory.read_at(&mut buffer, address));
    buffer.truncate(read.unwrap_or(0));
    buffer
}

impl Unwinder {
    /// The snapshot's instruction, and then an address inside each call, as far as the stack reaches.
    /// `image_at` finds the module of an address.
    pub fn frames<'a>(
        &mut self,
        snapshot: &Snapshot,
        image_at: impl Fn(u64) -> Option<&'a Image>,
    ) -> Vec<u64> {
        #[cfg(target_arch = "x86_64")]
        let mut registers =
            framehop::UnwindRegsNative::new(snapshot.instruction, snapshot.stack, snapshot.frame);
        #[cfg(target_arch = "aarch64")]
        let mut registers = aarch64::registers(snapshot);
        let mut read = |address: u64| {
            let place = address.checked_sub(snapshot.stack).ok_or(())? / 8;
            snapshot.words.get(place as usize).copied().ok_or(())
        };
        let (mut frames, mut next) = (
            Vec::new(),
            Some(framehop::FrameAddress::from_instruction_pointer(
                snapshot.instruction,
            )),
        );
        while let Some(frame) = next.filter(|_| frames.len() < MOST_FRAMES)
            && let Some(image) = image_at(frame.address_for_lookup())
        {
            frames.push(frame.address_for_lookup());
            // Without tables, the frame pointer would be trusted, which optimised code does not keep.
            if !self.learn(image) {
                break;
            }
            let caller =
                self.unwinder
                    .unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            next = caller
                .ok()
                .flatten()
                .and_then(framehop::FrameAddress::from_return_address);
        }
        #[cfg(target_arch = "aarch64")]
        if frames.len() == 1 && snapshot.link == 0 {
            let calls = aarch64::calls_above_leaf(snapshot).take(MOST_FRAMES - 1);
            frames.extend(calls.take_while(|&address| image_at(address).is_some()));
        }
        frames
    }

    /// Returns whether it has the tables of `image`.
    fn learn(&mut self, image: &Image) -> bool {
        let range = &image.range;
        if let Some((_, bytes)) = self.known.get(&range.start).filter(|it| it.0 == *image) {
            return *bytes > 0;
        }
        self.known.retain(|&start, (other, _)| {
            let is_apart = other.range.end <= range.start || range.end <= start;
            if !is_apart {
                self.unwinder.remove_module(start);
            }
            is_apart
        });
        let room = MOST_TABLE_BYTES - self.known.values().map(|it| it.1).sum::<u64>();
        let tables = tables(image, room);
        let sizes = tables
            .iter()
            .flat_map(|it| [&it.eh_frame, &it.eh_frame_hdr])
            .flatten();
        let bytes = sizes.map(|it| it.len() as u64).sum();
        self.known.insert(range.start, (image.clone(), bytes));
        if let Some(tables) = tables {
            (self.unwinder).add_module(Module::new(
                String::new(),
                range.clone(),
                image.bias,
                tables,
            ));
        }
        bytes > 0
    }
}

/// A copy of `.eh_frame_hdr` and `.eh_frame`, unless they take more than `room`.
fn tables(image: &Image, room: u64) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
    /// The version, and how every linker encodes the address of `.eh_frame`: relative, in 32 bits.
    const USUAL_START: [u8; 2] = [1, 0x1b];
    let index = image
        .unwind_index
        .clone()
        .filter(|it| it.end - it.start <= room)?;
    let header = read_memory(index.start, (index.end - index.start) as usize);
    let distance = i32::from_le_bytes(*header.strip_prefix(&USUAL_START)?.get(2..)?.first_chunk()?);
    let start = (index.start + 4).checked_add_signed(distance.into())?;
    // Nothing tells its length, but it ends with its segment at the latest.
    let end = image.segments.iter().find(|it| it.contains(&start))?.end;
    let end = if start < index.start {
        end.min(index.start)
    } else {
        end
    };
    (end - start <= room - header.len() as u64).then_some(())?;
    let eh_frame = &mut read_memory(start, (end - start) as usize);
    #[cfg(target_arch = "aarch64")]
    aarch64::drop_signing(eh_frame);
    let in_file =
        |start: u64, end: u64| Some(start.wrapping_sub(image.bias)..end.wrapping_sub(image.bias));
    Some(ExplicitModuleSectionInfo {
        eh_frame_hdr_svma: in_file(index.start, index.end),
        eh_frame_hdr: Some(header),
        eh_frame_svma: in_file(start, end),
        eh_frame: Some(std::mem::take(eh_frame)),
        ..ExplicitModuleSectionInfo::default()
    })
}

/// The return addresses on the calling thread's stack, innermost first.
pub fn own_callers() -> Vec<u64> {
    let mut frames = [std::ptr::null_mut(); 48];
    // SAFETY: there is room for so many addresses.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    frames[..count.max(0) as usize]
        .iter()
        .map(|&it| it as u64)
        .collect()
}
