//! How the threads spent a kernel's time: working, in the operating system, asleep or kept waiting.

use std::collections::BTreeMap;

use kroof_core::profile::{Execution, Module, ModuleId, Owner, Samples, ThreadTime};

use crate::program::Program;

/// Less of the instructions than this is no work, in a thread or in a block.
const NO_WORK: f64 = 0.01;
/// About how long the scheduler gives a processor to other work at a time.
const TIME_SLICE: f64 = 2e-3;

/// The threads that the kernel could have used. Shares are of the kernel's wall time.
#[derive(Debug, Default)]
pub(super) struct Team {
    /// How many there are.
    pub size: usize,
    /// How many of them had work.
    pub used: usize,
    /// The busiest thread's part of the instructions.
    pub busiest: f64,
    /// For how long it was held up by threads that were ready but kept off the processor.
    pub preempted: f64,
    /// The launching thread's time in kroof's own code.
    pub tool: f64,
    /// Each thread's time in the program and its libraries, outside the OpenMP runtime.
    pub working: Vec<f64>,
    /// The sum of the threads' time in the OpenMP runtime.
    pub openmp: f64,
    /// The sum of their time in the operating system; unknown where sampling was refused.
    pub system: Option<f64>,
    /// Each thread's time asleep.
    pub blocked: Vec<f64>,
    /// The seconds that the process's other threads ran meanwhile, by module.
    pub outside: BTreeMap<ModuleId, f64>,
}

impl Team {
    pub fn new(size: usize, execution: Option<&Execution>) -> Self {
        let counts = execution.map_or(&[][..], |execution| &execution.by_thread);
        let most = counts.iter().copied().fold(0.0, f64::max);
        let size = size.max(counts.len()).max(1);
        // A thread with little to do still runs the kernel's hot code.
        let blocks = execution.iter().flat_map(|it| it.blocks.values());
        let hot = blocks.filter(|it| it.executions * f64::from(it.instructions) > NO_WORK * most);
        let in_hot_code = hot.map(|it| it.threads as usize).max().unwrap_or(0);
        let busy = counts.iter().filter(|&&count| count > NO_WORK * most);
        let used = match busy.count().max(in_hot_code).min(size) {
            0 => size,
            used => used,
        };
        let busiest = execution.map(|it| it.on_busiest_thread / it.instructions);
        Self {
            size,
            used,
            busiest: (busiest.filter(|part| *part > 0.0).unwrap_or(0.0))
                .clamp(1.0 / size as f64, 1.0),
            ..Self::default()
        }
    }

    /// Of a kernel whose calls take `each` seconds.
    pub fn add_times(&mut self, samples: &Samples, each: f64, program: &Program) {
        let owned_by = |thread: &ThreadTime, owner: Owner| -> f64 {
            let is_owned = |id| program.code.modules.get(id).map(Module::owner) == Some(owner);
            let modules = thread.modules.iter().filter(|(id, _)| is_owned(id));
            modules.map(|(_, &seconds)| f64::from(seconds)).sum()
        };
        // Other threads of the process ran meanwhile too; the team's run the launching thread's code.
        let mut threads: Vec<&ThreadTime> = samples.threads.iter().collect();
        if let Some((launcher, workers)) = threads.split_first_mut() {
            let likeness = |thread: &ThreadTime| {
                let is_common = |id| {
                    launcher.modules.contains_key(id)
                        && program.code.modules.get(id).map(Module::owner) == Some(Owner::Program)
                };
                let common = thread.modules.iter().filter(|it| is_common(it.0));
                let ready = thread.running_seconds + thread.preempted_seconds;
                let common: f64 = common.map(|it| f64::from(*it.1)).sum();
                (common + owned_by(thread, Owner::OpenMp), ready)
            };
            workers.sort_by(|a, b| {
                let (a, b) = (likeness(a), likeness(b));
                (b.0.total_cmp(&a.0)).then(b.1.total_cmp(&a.1))
            });
        }
        for other in threads.split_off(self.size.min(threads.len())) {
            for (&module, &seconds) in &other.modules {
                *self.outside.entry(module).or_default() += f64::from(seconds);
            }
        }

        let share = |seconds: f64| (seconds / samples.seconds).clamp(0.0, 1.0);
        // In a short call each delay holds all threads up. In a long one the delays overlap.
        let delays = threads.iter().map(|it| share(it.preempted_seconds));
        let (sum, most) = (delays.clone().sum::<f64>(), delays.fold(0.0, f64::max));
        self.preempted = (most + (sum - most) * (TIME_SLICE / each).min(1.0)).min(1.0);
        for (number, thread) in threads.iter().enumerate() {
            let [openmp, tool] = [Owner::OpenMp, Owner::Kroof].map(|it| owned_by(thread, it));

            self.blocked.push(share(thread.blocked_seconds));
            self.openmp += share(openmp);
            if number == 0 {
                self.tool = share(tool);
            }
            if let Some(user) = thread.user_seconds {
                self.working.push(share(user - openmp - tool));
                *self.system.get_or_insert(0.0) += share(thread.running_seconds - user);
            }
        }
    }

    /// The time that a thread with work slept, on average.
    pub fn mean_blocked(&self) -> f64 {
        self.blocked.iter().take(self.used).sum::<f64>() / self.used as f64
    }

    /// The time that even the most wakeful thread slept: one that waits for the others does not count.
    pub fn all_blocked(&self) -> f64 {
        self.blocked.iter().copied().reduce(f64::min).unwrap_or(0.0)
    }
}
