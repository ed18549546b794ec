//! What ran in each node, for its `execution`.
//!
//! `blocks` sums the counts of every counted call. `pace` chooses some of those to trace in bursts,
//! and `study` runs the bursts through the small models in the other files.

mod blocks;
mod branches;
mod first_level;
mod footprints;
mod pace;
mod sharing;
mod site;
mod strides;
mod study;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use kroof_core::component::{Event, PathId, Report};
use kroof_core::lock;
use kroof_core::profile::{Address, Execution, ModuleId, Operation, absorb_part};
use kroof_core::sampling::Budget;
use kroof_instruction_counter::{self as counter, BurstPlan, CacheLevel, Counted, Quantity};
use kroof_process::threads;
use rustc_hash::FxHashMap;

use self::blocks::Blocks;
use self::footprints::Footprints;
use self::pace::Pace;
use self::study::Study;
use super::unit::Unit;
use crate::allocations::{Allocations, Change};
use crate::modules::Modules;

/// A label with less of the run than this gets no `execution`. Of its nodes with less, the longest few do.
const SMALLEST_SHARE: f64 = 0.001;
const FEW_NODES: usize = 8;
/// The most blocks and accesses that all paths hold together, of some 100 bytes each.
const MOST_ENTRIES: usize = 1 << 18;
const MOST_NEIGHBOURS: usize = 256;

/// What the probes of all threads have seen.
pub struct Executions {
    state: Mutex<State>,
    allocations: Mutex<Allocations>,
    l1: CacheLevel,
    budget: Budget,
}

#[derive(Default)]
struct State {
    paths: FxHashMap<Unit, Path>,
    modules: Modules,
    /// The module that the blocks of each file were last found in.
    files: BTreeMap<Arc<std::path::Path>, ModuleId>,
    largest_team: u64,
    entries: usize,
}

#[derive(Default)]
struct Path {
    blocks: Blocks,
    pace: Pace,
    /// The sums over the traced calls. Its `instructions` are all that those ran.
    traced: Execution,
    /// The kernels that ran between its last traced call and the call before.
    neighbours: Option<Vec<PathId>>,
}

impl Executions {
    pub fn new(l1: CacheLevel) -> Self {
        Self {
            state: Mutex::default(),
            allocations: Mutex::default(),
            l1,
            budget: Budget::new(pace::SHARE, pace::ALLOWANCE),
        }
    }

    pub fn notice(&self, event: &Event) {
        if let Some(change) = Change::of(event, 0) {
            lock(&self.allocations).apply(change);
        }
    }

    /// What `add` needs to know of the moment at which a call begins.
    pub fn allocation_changes(&self) -> u64 {
        lock(&self.allocations).changes()
    }

    /// The bursts for a counted call of `unit`, which has taken `seconds` so far.
    pub fn plan(&self, unit: Unit, seconds: f64) -> Option<BurstPlan> {
        let State {
            paths,
            largest_team,
            ..
        } = &mut *lock(&self.state);
        paths
            .entry(unit)
            .or_default()
            .pace
            .plan(seconds, (*largest_team).max(1), &self.budget)
    }

    /// Adds a counted call, on the thread that launched it, and returns its instructions.
    /// `neighbours` gives the kernels that ran since the call before, if there was one.
    pub fn add(
        &self,
        unit: Unit,
        counted: &mut Counted,
        allocation_changes: u64,
        neighbours: impl FnOnce() -> Option<Vec<PathId>>,
    ) -> u64 {
        let (bursts, counts) = (std::mem::take(&mut counted.bursts), &counted.counts);
        let team = counts[Quantity::TeamMembers]
            .div_ceil(counts[Quantity::Teams].max(1))
            .max(1);
        let (turns, blocks) = (counts[Quantity::Turns], counted.blocks());
        let state = &mut *lock(&self.state);
        let State {
            paths,
            modules,
            files,
            largest_team,
            entries,
        } = state;
        let path = paths.entry(unit).or_default();
        *entries -= path.entries();
        let instructions = path
            .blocks
            .add(blocks, threads::current(), locator(modules, files));
        let events = bursts.iter().map(|burst| burst.events.len()).sum();
        path.pace
            .add(turns / team, instructions as u64 / team, events);
        *largest_team = team.max(*largest_team);
        if !bursts.is_empty() {
            let began = Instant::now();
            let allocations = lock(&self.allocations);
            let study = Study::of(
                &bursts,
                Footprints::new(&allocations, allocation_changes),
                self.l1,
            );
            let traced = study.finish(blocks, |address| modules.address(address));
            path.traced.absorb(&Execution {
                instructions,
                ..traced
            });
            let neighbours = neighbours().map(|all| all[..all.len().min(MOST_NEIGHBOURS)].into());
            path.neighbours = neighbours.or(path.neighbours.take());
            // Translating and recording take about half as long again.
            self.budget.spend(1.5 * began.elapsed().as_secs_f64());
        }
        *entries += path.entries();
        if *entries > MOST_ENTRIES {
            state.evict();
        }
        instructions as u64
    }

    /// Fills in the nodes that have their `work`, and the code that they ran. `instructions` are those
    /// of all calls of each unit.
    pub fn report(&self, report: &mut Report, instructions: &[(Unit, f64)]) {
        let (state, notable) = (lock(&self.state), notable(report));
        for &(unit, instructions) in instructions {
            let is_notable =
                (notable.get(&unit.path)).is_some_and(|all| instructions > SMALLEST_SHARE * all);
            let Some(path) = state
                .paths
                .get(&unit)
                .filter(|it| is_notable && it.blocks.count() > 0)
            else {
                continue;
            };
            let kept = path.blocks.kept();
            let kernel = report.node(unit.path).filter(|_| unit.after.is_none());
            let calls = kernel.map(|it| it.calls.saturating_sub(it.unfinished_calls));
            let mut execution = path.blocks.execution(&kept, instructions, calls);
            for (place, tally) in &kept {
                path.add_block(*place, &tally.block, &mut execution, report);
            }
            execution.views.clone_from(&path.traced.views);
            for view in execution.views.values_mut() {
                view.swept_bytes =
                    (view.swept_bytes * instructions / path.traced.instructions).round();
            }
            execution.bytes_between_calls =
                (path.neighbours.as_ref()).map(|it| state.footprint(it, &execution));
            (state.modules).report(report, kept.iter().map(|(place, _)| place.module));
            if let Some(node) = report.node(unit.path) {
                absorb_part(
                    &mut node.execution,
                    &Some(Box::new(execution)),
                    Execution::absorb,
                );
            }
        }
    }
}

impl State {
    /// Forgets the paths that ran the least, until half of the room is free. They may begin again.
    fn evict(&mut self) {
        let held = self.paths.iter().filter(|it| it.1.entries() > 0);
        let mut held: Vec<_> = held
            .map(|(&id, path)| (path.blocks.instructions(), id))
            .collect();
        held.sort_by(|a, b| b.0.total_cmp(&a.0));
        while self.entries > MOST_ENTRIES / 2
            && let Some((_, id)) = held.pop()
        {
            self.entries -= self.paths.remove(&id).map_or(0, |path| path.entries());
        }
    }
    /// The data that the kernels at `paths` touch, beyond what `own` does.
    fn footprint(&self, paths: &[PathId], own: &Execution) -> f64 {
        let mut largest = BTreeMap::new();
        for (label, view) in paths
            .iter()
            .filter_map(|&it| self.paths.get(&Unit::kernel(it)))
            .flat_map(|it| &it.traced.views)
        {
            let beyond = view.footprint - own.views.get(label).map_or(0.0, |it| it.footprint);
            let most = largest.entry(label).or_insert(0.0);
            *most = beyond.max(*most);
        }
        largest.values().sum::<f64>() + 0.0
    }
}

impl Path {
    fn entries(&self) -> usize {
        self.blocks.count() + self.traced.blocks.len() + 4 * self.traced.accesses.len()
    }
    /// Describes the `block` at `place` in `report`, and adds what was traced of it to `execution`.
    fn add_block(
        &self,
        place: Address,
        block: &counter::Block,
        execution: &mut Execution,
        report: &mut Report,
    ) {
        let instructions = counter::describe(block, place.offset);
        let is_indirect = (instructions.last()).is_some_and(|it| {
            matches!(it.operation, Operation::Jump | Operation::Call) && it.target.is_none()
        });
        if let Some((own, traced)) = execution
            .blocks
            .get_mut(&place)
            .zip(self.traced.blocks.get(&place))
        {
            own.absorb(traced);
            own.destination = own.destination.filter(|_| is_indirect);
        }
        for (instruction, &start) in instructions.into_iter().zip(&block.starts) {
            let address = place.at(place.offset + u64::from(start));
            report
                .profile
                .code
                .instructions
                .entry(address)
                .or_insert(instruction);
            let access = self.traced.accesses.get(&address);
            execution
                .accesses
                .extend(access.map(|access| (address, access.clone())));
        }
    }
}

/// The nodes that are worth an `execution`, each with the instructions of all of its calls.
fn notable(report: &mut Report) -> BTreeMap<PathId, f64> {
    let least = SMALLEST_SHARE * report.measured_seconds();
    let mut by_label = BTreeMap::<_, Vec<_>>::new();
    for (id, node) in report.nodes() {
        if let Some(work) = &node.work
            && let Some(instructions) = work.instructions.filter(|&count| count > 0.0)
        {
            let seconds = work.seconds.unwrap_or(least);
            by_label
                .entry(node.label.as_str())
                .or_default()
                .push((seconds, id, instructions));
        }
    }
    by_label.retain(|_, nodes| nodes.iter().map(|it| it.0).sum::<f64>() >= least);
    let of_label = |mut nodes: Vec<(f64, _, _)>| {
        nodes.sort_by(|a, b| b.0.total_cmp(&a.0));
        nodes.truncate(nodes.partition_point(|it| it.0 >= least).max(FEW_NODES));
        nodes
            .into_iter()
            .map(|(_, id, instructions)| (id, instructions))
    };
    by_label.into_values().flat_map(of_label).collect()
}

/// Finds blocks that have just run. It looks for new libraries at most once.
fn locator(
    modules: &mut Modules,
    files: &mut BTreeMap<Arc<std::path::Path>, ModuleId>,
) -> impl FnMut(&counter::Block) -> Option<Address> {
    let mut is_fresh = false;
    move |block| {
        // After a `dlclose`, another library may be at the same address.
        let agrees = |place: &Address| {
            (block.module.as_ref()).is_none_or(|file| {
                place.offset == block.offset && files.get(file) == Some(&place.module)
            })
        };
        if let Some(known) = modules.address(block.address).filter(agrees) {
            return Some(known);
        }
        if !std::mem::replace(&mut is_fresh, true) {
            modules.refresh();
        }
        let place = modules.address(block.address)?;
        files.extend(block.module.clone().map(|file| (file, place.module)));
        Some(place)
    }
}
