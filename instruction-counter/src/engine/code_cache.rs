//! One thread's translations, and the dispatcher, which decides where control goes when it leaves
//! them: to a new translation, or back to native code.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use iced_x86::Register;

use super::arena::Arena;
use super::block::Block;
use super::code_map::{self, Landmark, Module};
use super::openmp;
use super::trace::{self, Tracer};
use super::translate::{Exit, Translations};
use super::{keeping_errno, switch, thread};
use crate::{CacheModel, Gap, Quantity, Tally};

/// Where the thread that holds a cache is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In native code: it has just started, or was lost. Any hook brings it into the cache.
    Native,
    Translated,
    /// In the hook whose return address is at `slot`.
    Hook {
        slot: u64,
    },
    /// In native code since a throw, which may have left what was to be counted. Hooks leave it there.
    Thrown,
}

pub struct CodeCache {
    arena: Arena,
    translations: Translations,
    /// The translation of each block, by the program's address.
    blocks: BTreeMap<u64, u64>,
    modules: Vec<Arc<Module>>,
    /// The code map's epoch that all of these date from.
    epoch: u64,
    tracer: Option<Tracer>,
    pub place: Place,
    stops_at_throw: bool,
    /// Whether translated code can throw without passing the dispatcher.
    has_translated_throw: bool,
    /// What was counted, beside what is still in the counters and the trace.
    pub tally: Tally,
    /// The time spent in the dispatcher.
    pub overhead: Duration,
}

/// Called by `switch::to_dispatcher`. Sets the context's `next`.
pub extern "C" fn dispatch(cache: &mut CodeCache) {
    keeping_errno(|| {
        let started = Instant::now();
        let exit = cache.translations.exit(cache.arena.context().exit);
        let target = exit.target().unwrap_or(cache.arena.context().target);
        let followed = catch_unwind(AssertUnwindSafe(|| cache.follow(exit, target)));
        cache.arena.context().next = match followed.unwrap_or(Err(Gap::Instruction)) {
            Ok(next) => next,
            Err(gap) => {
                cache.tally[Quantity::Gap(gap)] += 1;
                cache.place = match gap {
                    Gap::Exception => Place::Thrown,
                    _ => Place::Native,
                };
                target
            }
        };
        cache.overhead += started.elapsed();
    });
}

impl CodeCache {
    pub fn new(model: Option<&'static CacheModel>) -> Option<Self> {
        let mut arena = Arena::new()?;
        let translations = Translations::new(&mut arena)?;
        arena.context().all_signals = u64::MAX;
        arena.context().trace_cursor = arena.layout().trace();
        arena.context().trace_limit = arena.layout().trace() + 8 * trace::BATCH_WORDS as u64;
        Some(Self {
            arena,
            translations,
            blocks: BTreeMap::new(),
            modules: Vec::new(),
            epoch: code_map::epoch(),
            tracer: model.map(Tracer::new),
            place: Place::Native,
            stops_at_throw: false,
            has_translated_throw: false,
            tally: Tally::ZERO,
            overhead: Duration::ZERO,
        })
    }

    /// Readies the cache for a thread that has `stack`.
    pub fn begin_lease(&mut self, stack: Range<u64>) {
        (self.place, self.stops_at_throw) = (Place::Native, false);
        self.arena.context().stacks = [[stack.start, stack.end], [0, 0]];
    }

    /// Chooses whether a throw ends the count, and takes up a count that one has ended.
    pub fn stop_at_throw(&mut self, stops: bool) {
        self.stops_at_throw = stops;
        if self.place == Place::Thrown {
            self.place = Place::Native;
        }
    }

    pub fn set_launcher_stack(&mut self, stack: Range<u64>) {
        self.arena.context().stacks[1] = [stack.start, stack.end];
    }

    /// The code that the caller must now jump to, for `target` to run translated.
    pub fn entrance_to(&mut self, target: u64) -> u64 {
        if self.epoch != code_map::epoch() || (self.stops_at_throw && self.has_translated_throw) {
            self.clear();
        }
        self.place = Place::Translated;
        self.arena.context().owner = std::ptr::from_mut(self) as u64;
        self.arena.context().target = target;
        self.translations.entrance()
    }

    pub fn take_tally(&mut self) -> Tally {
        self.settle();
        self.tally[Quantity::Gap(Gap::Exception)] += u64::from(self.place == Place::Thrown);
        std::mem::take(&mut self.tally)
    }

    /// Where to go after `exit`, which was on its way to the program's `target`.
    fn follow(&mut self, exit: Exit, target: u64) -> Result<u64, Gap> {
        match exit {
            Exit::SystemCall { resume, .. } => {
                check_system_call(&self.arena.context().registers).map(|()| resume)
            }
            Exit::TraceFull { resume, .. } => {
                self.replay_trace();
                Ok(resume)
            }
            _ if code_map::is_hook(target) || target == switch::return_address_of_call() => {
                Ok(self.leave_for(target))
            }
            // A signal handler can fork, and return here in the child.
            _ if thread::is_forked() => Err(Gap::Forked),
            _ if self.epoch != code_map::epoch() || self.translations.is_full() => {
                self.clear();
                self.follow(Exit::Indirect, target)
            }
            Exit::Indirect => self.translations.add_lookup(&mut self.arena, target),
            Exit::Direct { link, .. } => self.follow_link(link, target),
        }
    }

    /// Goes to `target`, and where it can makes the branch at `link` go straight there from now on.
    fn follow_link(&mut self, link: u64, target: u64) -> Result<u64, Gap> {
        if let Some(&translated) = self.blocks.get(&target) {
            self.translations.link(&mut self.arena, link, translated);
            return Ok(translated);
        }
        let module = self.module_at(target)?;
        match module.landmark(target) {
            _ if module.is_tool_library() => return Err(Gap::Escaped),
            Some(Landmark::Unfollowed(gap)) => return Err(gap),
            Some(Landmark::Parallel(convention)) => {
                let registers = &mut self.arena.context().registers;
                openmp::check_arguments(convention, registers[Register::RSI.number()])?;
                registers[Register::R10.number()] = convention as u64;
                registers[Register::R11.number()] = target;
                return Ok(self.leave_for(switch::to_parallel_region as *const () as u64));
            }
            Some(Landmark::Throw) if self.stops_at_throw => return Err(Gap::Exception),
            Some(Landmark::Throw) => self.has_translated_throw = true,
            None => {}
        }
        let block = Block::decode(&module, target).ok_or(Gap::Instruction)?;
        let tracer = self.tracer.as_mut();
        let translated =
            self.translations
                .add_block(&mut self.arena, &module, &block, tracer, link)?;
        self.blocks.insert(target, translated);
        Ok(translated)
    }

    /// Goes native at a function that will bring the thread back.
    fn leave_for(&mut self, function: u64) -> u64 {
        let slot = self.arena.context().registers[Register::RSP.number()];
        self.place = Place::Hook { slot };
        function
    }

    fn module_at(&mut self, address: u64) -> Result<Arc<Module>, Gap> {
        if let Some(known) = self.modules.iter().find(|module| module.contains(address)) {
            return Ok(known.clone());
        }
        let module = code_map::module_at(address)?;
        self.modules.push(module.clone());
        Ok(module)
    }

    fn replay_trace(&mut self) {
        let Some(tracer) = &mut self.tracer else {
            return;
        };
        let start = self.arena.layout().trace();
        let data = self.arena.data();
        let end = std::mem::replace(&mut data.context.trace_cursor, start);
        tracer.replay(&data.trace[..(end - start) as usize / 8]);
    }

    /// Moves the counters and the trace into the tally.
    fn settle(&mut self) {
        self.replay_trace();
        if let Some(tracer) = &mut self.tracer {
            tracer.settle(&mut self.tally);
        }
        self.translations
            .drain_counters(&mut self.arena, &mut self.tally);
    }

    /// Forgets every translation.
    fn clear(&mut self) {
        self.settle();
        self.epoch = code_map::epoch();
        self.translations.clear(&mut self.arena);
        self.blocks.clear();
        self.has_translated_throw = false;
        self.modules.clear();
        if let Some(tracer) = &mut self.tracer {
            tracer.variable.clear();
        }
    }
}

/// Checks that the system call which `registers` describe can be made from translated code.
fn check_system_call(registers: &[u64; 16]) -> Result<(), Gap> {
    let value = |register: Register| registers[register.number()];
    let (start, length) = (value(Register::RDI), value(Register::RSI));
    let changes_mapping = match value(Register::RAX) as libc::c_long {
        // The child would run in this thread's cache.
        libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork => {
            return Err(Gap::NewThread);
        }
        libc::SYS_rt_sigreturn => return Err(Gap::Escaped),
        libc::SYS_mmap => value(Register::R10) & libc::MAP_FIXED as u64 != 0,
        libc::SYS_munmap | libc::SYS_mremap | libc::SYS_mprotect | libc::SYS_pkey_mprotect => true,
        _ => false,
    };
    if changes_mapping
        && !thread::is_forked()
        && code_map::holds_known_code(start..start.saturating_add(length))
    {
        code_map::void_translations();
        return Err(Gap::CodeChanged);
    }
    Ok(())
}
