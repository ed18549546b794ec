//! Which bytes other threads wrote at about the same time.

use kroof_instruction_counter::{Burst, Event, Transfer};
use kroof_process::threads::ThreadId;
use rustc_hash::FxHashMap;

use super::first_level::{LINE, lines};

/// By burst number and line: the first thread to write there, its bytes, and those of all others.
#[derive(Default)]
pub struct Writers(FxHashMap<(u32, u64), (ThreadId, u64, u64)>);

impl Writers {
    pub fn of(bursts: &[Burst]) -> Self {
        let mut writers = Self::default();
        if bursts.iter().all(|burst| burst.thread == bursts[0].thread) {
            return writers;
        }
        for burst in bursts {
            for event in &burst.events {
                let Event::Access {
                    transfer: Transfer::Store,
                    address,
                    bytes,
                    ..
                } = *event
                else {
                    continue;
                };
                for (line, written) in lines(address, LINE.min(bytes.into())) {
                    let entry = writers.0.entry((burst.number, line));
                    let (first, of_first, of_others) = entry.or_insert((burst.thread, 0, 0));
                    *(if *first == burst.thread {
                        of_first
                    } else {
                        of_others
                    }) |= written;
                }
            }
        }
        writers
    }

    /// Bytes of `line` that threads other than that of `burst` wrote meanwhile.
    #[inline]
    pub fn others(&self, burst: &Burst, line: u64) -> u64 {
        match self.0.get(&(burst.number, line)) {
            Some(&(first, _, of_others)) if first == burst.thread => of_others,
            Some(&(_, of_first, _)) => of_first,
            None => 0,
        }
    }
}
