//! One thread's translations, and the dispatcher, which decides where control goes when it leaves
//! them: to a new translation, or back to native code.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::Instant;

use kroof_process::Errno;
use kroof_process::threads::{self, ThreadId};

use super::arena::{Arena, Context};
use super::backend::Backend;
use super::calls::Intercept;
use super::modules;
use super::translations::{Exit, Translations};
use super::unfollowed::Watch;
use crate::cache_model::CacheModel;
use crate::counted::Counted;
use crate::counts::{Gap, Quantity};
use crate::isa;

/// Where the thread that holds a cache is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In native code: it has just started, or was lost. Any hook brings it into the cache.
    Native,
    Translated,
    /// In the hook whose return address is at this address.
    Hook(u64),
    /// In native code since a throw, which may have left what was to be counted. Hooks leave it there.
    Thrown,
}

pub struct CodeCache {
    backend: Box<dyn Backend>,
    translations: Translations,
    /// The translation of each block, by the program's address.
    blocks: BTreeMap<u64, u64>,
    /// The modules' epoch that the translations date from.
    epoch: u64,
    /// The thread that holds the cache.
    thread: ThreadId,
    pub place: Place,
    stops_at_throw: bool,
    /// Whether translated code can throw without passing the dispatcher.
    has_translated_throw: bool,
    /// What was counted, beside what is still in the counters and the trace.
    counted: Counted,
    pub watch: Watch,
}

/// Called by translated code. Sets the context's `next`.
extern "C" fn dispatch(cache: &mut CodeCache) {
    let _errno = Errno::save();
    let started = Instant::now();
    let number = cache.context().exit;
    let exit = cache.translations.exits[number as usize];
    let target = match exit {
        Exit::Indirect => cache.context().target,
        Exit::Direct { target, .. }
        | Exit::SystemCall { target, .. }
        | Exit::TraceFull { target, .. } => target,
    };
    let followed = catch_unwind(AssertUnwindSafe(|| cache.follow(exit, target)));
    let next = followed.unwrap_or(Err(Gap::Instruction));
    if let Err(gap) = next {
        cache.counted.counts[Quantity::Gap(gap)] += 1;
        cache.place = match gap {
            Gap::Exception => Place::Thrown,
            _ => Place::Native,
        };
    }
    cache.context().next = next.unwrap_or(target);
    cache.watch.overhead += started.elapsed();
}

impl CodeCache {
    pub fn new(model: Option<&'static CacheModel>) -> Option<Self> {
        let mut arena = Arena::new()?;
        arena.data().context.dispatch = dispatch as *const () as u64;
        Some(Self {
            backend: isa::backend(&mut arena)?,
            translations: Translations::new(arena, model),
            blocks: BTreeMap::new(),
            epoch: modules::epoch(),
            thread: 0,
            place: Place::Native,
            stops_at_throw: false,
            has_translated_throw: false,
            counted: Counted::NOTHING,
            watch: Watch::default(),
        })
    }

    pub fn context(&mut self) -> &mut Context {
        &mut self.translations.arena.data().context
    }

    /// Readies the cache for the calling thread, which has `stack`.
    pub fn begin_lease(&mut self, stack: Range<u64>) {
        self.thread = threads::current();
        (self.place, self.stops_at_throw) = (Place::Native, false);
        self.context().stacks = [[stack.start, stack.end], [0, 0]];
        self.watch.pause();
    }

    /// Chooses whether a throw ends the count, and takes up a count that one has ended.
    pub fn stop_at_throw(&mut self, stops: bool) {
        self.stops_at_throw = stops;
        if self.place == Place::Thrown {
            self.place = Place::Native;
        }
    }

    /// The code that the caller must now jump to, for `target` to run translated.
    pub fn entrance_to(&mut self, target: u64) -> u64 {
        if self.epoch != modules::epoch() || (self.stops_at_throw && self.has_translated_throw) {
            self.clear();
        }
        self.place = Place::Translated;
        self.context().owner = std::ptr::from_mut(self) as u64;
        self.context().target = target;
        self.backend.entrance()
    }

    pub fn take(&mut self) -> Counted {
        let mut counted = std::mem::take(&mut self.counted);
        self.translations.drain(self.thread, &mut counted);
        counted.counts[Quantity::Gap(Gap::Exception)] += u64::from(self.place == Place::Thrown);
        counted
    }

    /// Where to go after `exit`, which was on its way to the program's `target`.
    fn follow(&mut self, exit: Exit, target: u64) -> Result<u64, Gap> {
        match exit {
            Exit::SystemCall { resume, .. } => {
                let cpu = &self.translations.arena.data().cpu;
                check_system_call(self.backend.system_call(cpu)).map(|()| resume)
            }
            Exit::TraceFull { resume, .. } => {
                self.translations.replay_trace();
                Ok(resume)
            }
            _ if modules::is_hook(target) || target == self.backend.return_address_of_call() => {
                Ok(self.leave_for(target))
            }
            // A signal handler can fork, and return here in the child.
            _ if is_forked() => Err(Gap::Forked),
            _ if self.epoch != modules::epoch() || self.translations.is_full() => {
                self.clear();
                self.follow(Exit::Indirect, target)
            }
            Exit::Indirect => self.backend.add_lookup(&mut self.translations, target),
            Exit::Direct { link, .. } => self.follow_link(link, target),
        }
    }

    /// Goes to `target`, and where it can makes the branch at `link` go straight there from now on.
    fn follow_link(&mut self, link: u64, target: u64) -> Result<u64, Gap> {
        let (backend, translations) = (&self.backend, &mut self.translations);
        if let Some(&translated) = self.blocks.get(&target) {
            backend.link(&mut translations.arena, link, translated);
            return Ok(translated);
        }
        let module = modules::module_at(target)?;
        match module.intercept(target) {
            _ if module.is_tool_library() => return Err(Gap::Escaped),
            Some(Intercept::Unfollowed(gap)) => return Err(gap),
            Some(Intercept::Replace(replacement)) => {
                let cpu = &mut translations.arena.data().cpu;
                (replacement.check)(backend.arguments(cpu))?;
                let diversion = backend.divert(cpu, target, replacement);
                return Ok(self.leave_for(diversion));
            }
            Some(Intercept::Throw) if self.stops_at_throw => return Err(Gap::Exception),
            Some(Intercept::Throw) => self.has_translated_throw = true,
            None => {}
        }
        let translated = backend.add_block(translations, &module, target, link)?;
        self.blocks.insert(target, translated);
        Ok(translated)
    }

    /// Goes native at a function that will bring the thread back.
    fn leave_for(&mut self, function: u64) -> u64 {
        let cpu = &self.translations.arena.data().cpu;
        self.place = Place::Hook(self.backend.stack_pointer(cpu));
        function
    }

    /// Forgets every translation.
    fn clear(&mut self) {
        self.translations.drain(self.thread, &mut self.counted);
        self.epoch = modules::epoch();
        self.translations.clear();
        self.blocks.clear();
        self.has_translated_throw = false;
    }
}

/// A forked child shares its parent's translated code, and may have inherited a held lock.
pub fn is_forked() -> bool {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    *FIRST_PROCESS.get_or_init(|| process) != process
}

/// Checks that a system call can be made from translated code.
fn check_system_call((number, [start, length, _, flags]): (c_long, [u64; 4])) -> Result<(), Gap> {
    let changes_mapping = match number {
        // The child would run in this thread's cache.
        libc::SYS_clone | libc::SYS_clone3 => return Err(Gap::NewThread),
        libc::SYS_rt_sigreturn => return Err(Gap::Escaped),
        libc::SYS_mmap => flags & libc::MAP_FIXED as u64 != 0,
        libc::SYS_munmap | libc::SYS_mremap | libc::SYS_mprotect | libc::SYS_pkey_mprotect => true,
        _ => false,
    };
    let range = start..start.saturating_add(length);
    if changes_mapping && !is_forked() && modules::holds_known_code(range) {
        modules::void_translations();
        return Err(Gap::CodeChanged);
    }
    Ok(())
}
