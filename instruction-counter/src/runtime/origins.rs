//! Which instruction of the program an address in translated code stands for, for time samples.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use kroof_core::{lock, lock_soon};

/// The code of each arena. Arenas that have run are never freed.
static ALL: Mutex<Vec<(Range<u64>, Origins)>> = Mutex::new(Vec::new());

/// From this address of the cache on, the code stands for that instruction, or for none.
pub type Origin = (u64, Option<std::num::NonZeroU64>);

/// Those of one arena, in rising order.
#[derive(Clone)]
pub struct Origins(Arc<Mutex<Vec<Origin>>>);

impl Origins {
    pub fn of(code: Range<u64>) -> Self {
        let origins = Self(Arc::default());
        lock(&ALL).push((code, origins.clone()));
        origins
    }

    /// Replaces those from `start` on.
    pub fn replace(&self, start: u64, new: &[Origin]) {
        let mut known = lock(&self.0);
        let kept = known.partition_point(|origin| origin.0 < start);
        known.truncate(kept);
        known.extend(new);
    }
}

/// The address in the program at which a thread is that is about to run `address`: itself, unless
/// it is in translated code. None in code that only counting needs.
pub fn origin_of(address: u64) -> Option<u64> {
    let all = lock_soon(&ALL)?;
    let Some((_, origins)) = all.iter().find(|(code, _)| code.contains(&address)) else {
        return Some(address);
    };
    let origins = lock_soon(&origins.0)?;
    let after = origins.partition_point(|origin| origin.0 <= address);
    origins[..after].last()?.1.map(u64::from)
}
