//! What is known of a kernel's code and arguments, and the [`Inspection`] that it comes to.

use std::collections::BTreeSet;

use kroof_core::gpu_activity::{CodeCounts, FunctionCounts};
use kroof_core::profile::{
    Address, Argument, GivenView, GpuAccess, GpuFunction, Inspection, Module, Owner,
};

use crate::allocations::Allocations;
use crate::modules::Modules;

const MOST_VIEWS: usize = 512;
/// Instructions with less than this part of a function's samples or accesses are left out of the profile.
const NEGLIGIBLE: f64 = 2e-4;

#[derive(Clone, Default)]
pub struct Code {
    counts: CodeCounts,
    pub sampled_launches: u32,
    pub is_metered: bool,
    /// The file that launches it, which holds its code too.
    pub module: Option<Module>,
    views: BTreeSet<GivenView>,
}

impl Code {
    pub fn samples(&self) -> f32 {
        self.counts
            .0
            .values()
            .flat_map(|it| it.stalls.values())
            .flat_map(|it| it.values())
            .sum()
    }

    pub fn add(&mut self, more: CodeCounts) {
        for (name, FunctionCounts { stalls, accesses }) in more.0 {
            let function = self.counts.0.entry(name).or_default();
            function.accesses.extend(accesses);
            for (offset, reasons) in stalls {
                let mine = function.stalls.entry(offset).or_default();
                reasons
                    .into_iter()
                    .for_each(|(why, count)| *mine.entry(why).or_default() += count);
            }
        }
    }

    /// Notes the pointers into Views among `bytes`, each at the place that `argument` gives its offset.
    pub fn find_views(
        &mut self,
        bytes: &[u8],
        argument: impl Fn(u32) -> Argument,
        allocations: &Allocations,
    ) {
        for (offset, word) in (0..).step_by(8).zip(bytes.as_chunks().0) {
            let address = u64::from_ne_bytes(*word);
            // A View also holds the address of its header, and of what follows it if it is empty.
            let (range, view) = allocations.around(address);
            if let Some(view) =
                view.filter(|_| address > range.start && self.views.len() < MOST_VIEWS)
            {
                self.views.insert(GivenView {
                    argument: argument(offset),
                    label: view.label.to_string(),
                    bytes: view.bytes,
                });
            }
        }
    }

    /// Adds the functions that `is_wanted` to `inspection`, for so many `calls`, and returns their modules.
    pub fn describe(
        &self,
        inspection: &mut Inspection,
        architecture: u32,
        calls: f64,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Module> {
        inspection.views.extend(self.views.iter().cloned());
        let weight = (calls / f64::from(self.sampled_launches.max(1))) as f32;
        let mut describe = |(name, counts): (&String, &FunctionCounts)| {
            let gpu_function = Some(GpuFunction {
                name: name.clone(),
                architecture,
            });
            let module = Module {
                gpu_function,
                ..self.module.clone().unwrap_or_default()
            };
            let id = module.id();
            let at = |offset| Address { module: id, offset };
            let all: f32 = counts.stalls.values().flat_map(|it| it.values()).sum();
            let notable = counts
                .stalls
                .iter()
                .filter(|it| f64::from(it.1.values().sum::<f32>() / all) >= NEGLIGIBLE);
            inspection.stalls.extend(notable.map(|(&offset, reasons)| {
                (
                    at(offset),
                    reasons
                        .iter()
                        .map(|(&why, count)| (why, count * weight))
                        .collect(),
                )
            }));
            let all: f64 = counts.accesses.values().map(|it| it.taken).sum();
            let notable = counts
                .accesses
                .iter()
                .filter(|it| it.1.taken >= NEGLIGIBLE * all);
            inspection.accesses.extend(notable.map(|(&offset, it)| {
                (
                    at(offset),
                    GpuAccess {
                        taken: it.taken * calls,
                        needed: it.needed * calls,
                    },
                )
            }));
            module
        };
        self.counts
            .0
            .iter()
            .filter(|it| is_wanted(it.0))
            .map(&mut describe)
            .collect()
    }
}

/// The file whose code has called the GPU's runtime on this thread.
pub fn calling_module(modules: &mut Modules) -> Option<Module> {
    let callers = kroof_process::unwind::own_callers();
    if callers.iter().any(|&it| !modules.is_executable(it)) {
        modules.refresh();
    }
    let mut files = callers
        .into_iter()
        .filter_map(|it| modules.get(modules.address(it)?.module));
    files
        .find(|it| {
            !matches!(
                it.owner(),
                Owner::Kroof | Owner::GpuProfiler | Owner::Gpu | Owner::Runtime
            )
        })
        .cloned()
}
