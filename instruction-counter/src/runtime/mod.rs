//! Runs translated code, whatever its instruction set. In reading order:
//!
//! | Module | Job |
//! |---|---|
//! | `thread`, `pool` | Start, read and stop a thread's count, in a code cache that it borrows |
//! | `code_cache` | Decides where control goes when it leaves translated code |
//! | `backend` | What an instruction set must provide |
//! | `variant`, `translations`, `arena` | What a cache's exits and counters stand for, and its memory |
//! | `modules`, `calls` | Which addresses hold code, whose, and which calls are intercepted |
//! | `trace` | Replays recorded addresses into the cache model |
//! | `bursts` | When to record everything, and what was recorded |
//! | `leash` | Ends a count that costs too much, or whose call has ended |
//! | `crew` | Gathers the work of threads that no call waits for |
//! | `origins` | Which instruction an address in a cache stands for |
//! | `unfollowed` | Notices threads that may be doing uncounted work |
//!
//! A cache belongs to one thread at a time, so nothing in it is locked. Signal handlers run
//! natively and leave it alone. Whatever cannot be translated runs natively, from the same state,
//! and leaves a gap.

pub mod arena;
pub mod backend;
pub mod bursts;
pub mod calls;
mod code_cache;
pub mod crew;
mod leash;
pub mod modules;
pub mod origins;
mod pool;
pub mod thread;
pub mod trace;
pub mod translations;
pub mod unfollowed;
mod variant;
