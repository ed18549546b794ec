//! One thread's translations, and the dispatcher, which decides where control goes when it leaves
//! them: to a new translation, or back to native code.

use std::ffi::c_long;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::Instant;

use kroof_process::Errno;
use kroof_process::threads::{self, ThreadId};

use super::arena::Context;
use super::bursts::{ENDLESS, Progress};
use super::calls::Intercept;
use super::leash::{Leash, TURNS_BETWEEN_LOOKS};
use super::modules;
use super::translations::{Exit, Tracing};
use super::unfollowed::Watch;
use super::variant::Variant;
use crate::cache_model::{CacheModel, Hierarchy};
use crate::counted::{Burst, Counted, Event};
use crate::counts::{Gap, Quantity};

/// About what the way to the dispatcher and back takes, with its two system calls.
const SWITCH_NANOSECONDS: u64 = 500;

/// Where the thread that holds a cache is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In native code: it has just started, or was lost. Any hook brings it into the cache.
    Native,
    Translated,
    /// In the hook whose return address is at this address.
    Hook(u64),
    /// In native code since its leash ran out. Hooks leave it there.
    Released,
}

pub struct CodeCache {
    plain: Variant,
    /// Made for the first burst.
    traced: Option<Variant>,
    progress: Option<Progress>,
    /// Those of the burst that is on.
    events: Vec<Event>,
    /// The modules' epoch that the translations date from.
    epoch: u64,
    /// The thread that holds the cache.
    thread: ThreadId,
    pub place: Place,
    pub leash: Leash,
    /// Fuel that the plain variant has yet to be given, so that it comes back to look at the leash.
    reserve: u64,
    /// What was counted, beside what is still in the counters and the trace.
    counted: Counted,
    pub watch: Watch,
}

/// Called by translated code. Sets the context's `next`.
extern "C" fn dispatch(cache: &mut CodeCache) {
    let _errno = Errno::save();
    let started = Instant::now();
    let was_in_burst = cache.is_in_burst();
    let variant = cache.variant(was_in_burst);
    let number = variant.context().exit;
    let exit = variant.translations.exits[number as usize];
    let target = match exit {
        Exit::Indirect => variant.context().target,
        Exit::Direct { target, .. }
        | Exit::SystemCall { target, .. }
        | Exit::TraceFull { target, .. }
        | Exit::OutOfFuel { target } => target,
    };
    let followed = catch_unwind(AssertUnwindSafe(|| cache.follow(exit, target)));
    let next = followed.unwrap_or(Err(Gap::Instruction));
    if let Err(gap) = next {
        cache.counted.counts[Quantity::Gap(gap)] += 1;
        cache.place = match gap {
            Gap::Allowance | Gap::NewThread => Place::Released,
            _ => Place::Native,
        };
    }
    cache.variant(was_in_burst).context().next = next.unwrap_or(target);
    cache.counted.counts[Quantity::DispatchNanoseconds] +=
        started.elapsed().as_nanos() as u64 + SWITCH_NANOSECONDS;
}

impl CodeCache {
    pub fn new(model: Option<&'static CacheModel>) -> Option<Self> {
        let caches = model.map(|model| Tracing::Caches(Box::new(Hierarchy::new(model))));
        Some(Self {
            plain: Variant::new(
                caches.unwrap_or(Tracing::Nothing),
                dispatch as *const () as u64,
            )?,
            traced: None,
            progress: None,
            events: Vec::new(),
            epoch: modules::epoch(),
            thread: 0,
            place: Place::Native,
            leash: Leash::default(),
            reserve: 0,
            counted: Counted::NOTHING,
            watch: Watch::default(),
        })
    }

    pub fn context(&mut self) -> &mut Context {
        self.plain.context()
    }

    fn is_in_burst(&self) -> bool {
        self.progress.is_some_and(|it| it.is_in_burst())
    }

    fn variant(&mut self, is_traced: bool) -> &mut Variant {
        (self.traced.as_mut().filter(|_| is_traced)).unwrap_or(&mut self.plain)
    }

    /// The variant that the thread runs in.
    fn current(&mut self) -> &mut Variant {
        self.variant(self.is_in_burst())
    }

    /// Ends the burst that is on, and follows `progress` from now on. The thread is in native code.
    pub fn trace(&mut self, progress: Option<Progress>) {
        self.end_burst();
        if progress.is_some() && self.traced.is_none() {
            self.traced = Variant::new(Tracing::Bursts(Vec::new()), dispatch as *const () as u64);
        }
        self.progress = progress.filter(|_| self.traced.is_some());
        let fuel = self.progress.as_mut().map_or(ENDLESS, Progress::begin);
        self.give_fuel(fuel);
    }

    fn give_fuel(&mut self, fuel: u64) {
        let is_rationed = self.leash.is_on() && !self.is_in_burst();
        let given = fuel.min(if is_rationed {
            TURNS_BETWEEN_LOOKS
        } else {
            ENDLESS
        });
        (self.current().context().fuel, self.reserve) = (given, fuel - given);
    }

    /// What is left of the plan, for a thread that joins this one.
    pub fn progress(&mut self) -> Option<Progress> {
        let fuel = self.context().fuel.saturating_add(self.reserve);
        self.progress.map(|progress| progress.handed_on(fuel))
    }

    /// Readies the cache for the calling thread, which has `stack`.
    pub fn begin_lease(&mut self, stack: Range<u64>) {
        if std::mem::replace(&mut self.thread, threads::current()) != self.thread {
            self.watch.change_hands();
        }
        (self.place, self.leash) = (Place::Native, Leash::default());
        self.context().stacks = [[stack.start, stack.end], [0, 0]];
        self.trace(None);
        self.watch.pause();
    }

    /// The code that the caller must now jump to, for `target` to run translated.
    pub fn entrance_to(&mut self, target: u64) -> u64 {
        if self.epoch != modules::epoch() {
            self.clear();
        }
        self.place = Place::Translated;
        self.enter(target)
    }

    fn enter(&mut self, target: u64) -> u64 {
        let (owner, stacks) = (std::ptr::from_mut(self) as u64, self.context().stacks);
        let variant = self.current();
        let context = variant.context();
        (context.owner, context.target, context.stacks) = (owner, target, stacks);
        variant.backend.entrance()
    }

    fn replay_trace(&mut self) {
        let (plain, events) = (&mut self.plain.translations, &mut self.events);
        plain.replay_trace(None, events);
        if let Some(traced) = self.traced.as_mut().filter(|_| self.progress.is_some()) {
            (traced.translations).replay_trace(plain.caches(), events);
        }
    }

    fn end_burst(&mut self) {
        if let Some(Progress { number, .. }) = self.progress.filter(Progress::is_in_burst) {
            self.replay_trace();
            let (thread, events) = (self.thread, std::mem::take(&mut self.events));
            let burst = (!events.is_empty()).then_some(Burst {
                thread,
                number,
                events,
            });
            self.counted.bursts.extend(burst);
        }
    }

    /// Begins, goes on with or ends a burst.
    fn refuel(&mut self) {
        if self.reserve > 0 {
            return self.give_fuel(self.reserve);
        }
        let mut next = self.progress;
        let fuel = next.as_mut().map_or(ENDLESS, Progress::refuel);
        if next.is_some_and(|it| it.is_in_burst()) {
            self.replay_trace();
        } else {
            self.end_burst();
        }
        self.progress = next;
        self.give_fuel(fuel);
    }

    fn drain(&mut self) {
        self.end_burst();
        self.replay_trace();
        for variant in self.traced.iter_mut().chain([&mut self.plain]) {
            variant.translations.drain(self.thread, &mut self.counted);
        }
    }

    pub fn take(&mut self) -> Counted {
        self.drain();
        std::mem::take(&mut self.counted)
    }

    fn check_leash(&mut self) -> Result<(), Gap> {
        if self.leash.is_cut() {
            return Err(Gap::NewThread);
        } else if self.leash.is_due() {
            self.drain();
            let affords = self.leash.affords(self.counted.counts.added_time());
            affords.then_some(()).ok_or(Gap::Allowance)?;
        }
        Ok(())
    }

    /// Where to go after `exit`, which was on its way to the program's `target`.
    fn follow(&mut self, exit: Exit, target: u64) -> Result<u64, Gap> {
        let is_stale = self.epoch != modules::epoch();
        // A block that waits for room in the trace has begun.
        if !matches!(exit, Exit::TraceFull { .. }) && !self.is_way_out(target) {
            self.check_leash()?;
        }
        let is_way_out = self.is_way_out(target);
        let Variant {
            backend,
            translations,
            ..
        } = self.current();
        match exit {
            Exit::SystemCall { resume, .. } => {
                let call = backend.system_call(&translations.arena.data().cpu);
                self.note_system_call(call.0, target);
                check_system_call(call).map(|()| resume)
            }
            Exit::TraceFull { resume, .. } => {
                self.replay_trace();
                Ok(resume)
            }
            _ if is_way_out => Ok(self.leave_for(target)),
            // A signal handler can fork, and return here in the child.
            _ if is_forked() => Err(Gap::Forked),
            Exit::OutOfFuel { .. } => {
                self.refuel();
                Ok(self.enter(target))
            }
            _ if is_stale || translations.is_full() => {
                self.clear();
                self.follow(Exit::Indirect, target)
            }
            Exit::Indirect => backend.add_lookup(translations, target),
            Exit::Direct { link, .. } => self.follow_link(link, target),
        }
    }

    fn is_way_out(&self, target: u64) -> bool {
        modules::is_hook(target) || target == self.plain.backend.return_address_of_call()
    }

    /// Tells the calls that can hand no work to a sleeping thread from the rest.
    fn note_system_call(&mut self, number: c_long, address: u64) {
        use libc::*;
        let is_quiet = [
            SYS_sched_yield,
            SYS_brk,
            SYS_mmap,
            SYS_munmap,
            SYS_mremap,
            SYS_mprotect,
            SYS_madvise,
            SYS_clock_gettime,
            SYS_getrusage,
            SYS_getpid,
            SYS_gettid,
        ];
        if is_quiet.contains(&number)
            && !is_forked()
            && modules::module_at(address).is_ok_and(|it| !it.is_free(address))
        {
            self.counted.counts[Quantity::QuietSystemCalls] += 1;
            self.counted.counts[Quantity::Spins] += u64::from(number == SYS_sched_yield);
        }
    }

    /// Goes to `target`, and where it can makes the branch at `link` go straight there from now on.
    fn follow_link(&mut self, link: u64, target: u64) -> Result<u64, Gap> {
        let Variant {
            backend,
            translations,
            blocks,
        } = self.current();
        if let Some(&translated) = blocks.get(&target) {
            backend.link(&mut translations.arena, link, translated);
            return Ok(translated);
        }
        let module = modules::module_at(target)?;
        let intercept = match module.is_tool_library() {
            true => Some(modules::intercept_in_tool_library(target)),
            false => module.intercept(target),
        };
        match intercept {
            Some(Intercept::Unfollowed(gap)) => return Err(gap),
            Some(Intercept::Replace(replacement)) => {
                let cpu = &mut translations.arena.data().cpu;
                (replacement.check)(backend.arguments(cpu))?;
                let diversion = backend.divert(cpu, target, replacement);
                return Ok(self.leave_for(diversion));
            }
            Some(Intercept::Tally(_)) | None => {}
        }
        let translated = backend.add_block(translations, &module, target, link)?;
        blocks.insert(target, translated);

        Ok(translated)
    }

    /// Goes native at a function that will bring the thread back.
    fn leave_for(&mut self, function: u64) -> u64 {
        let Variant {
            backend,
            translations,
            ..
        } = self.current();
        self.place = Place::Hook(backend.stack_pointer(&translations.arena.data().cpu));
        function
    }

    /// Forgets every translation.
    fn clear(&mut self) {
        self.drain();
        self.epoch = modules::epoch();
        (self.traced.iter_mut().chain([&mut self.plain])).for_each(Variant::clear);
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
        libc::SYS_clone | libc::SYS_clone3 => return Err(Gap::NewProcess),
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
