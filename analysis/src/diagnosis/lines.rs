//! Gives a kernel's time to the user's lines.

use std::collections::BTreeMap;

use kroof_core::profile::{Activity, Address, Operation, Owner, SourceLine};

use super::answer::Line;
use super::facts::Facts;
use super::listing::{Listing, Step, frames, own_line};
use super::roles::{LibraryCall, Role};
use crate::program::Program;

const MOST_LINES: usize = 12;
const LEAST_SHARE: f64 = 0.005;

/// The lines by falling share, or the functions where there are none.
pub(super) fn of(facts: &Facts) -> Vec<Line> {
    // Own code is mostly calls, whose callers only the stacks tell.
    if facts.is_sampled() && !facts.spots.is_empty()
        || facts
            .activity(|it| it != Activity::Compute)
            .is_some_and(|it| it.0 > 0.5)
    {
        return of_spots(facts);
    }
    let (listing, program) = (&facts.listing, facts.program);
    let (mut by_step, elsewhere) = with_time_in_the_system(facts);
    charge_callers(listing, &facts.roles, &facts.library_calls, &mut by_step);
    let counted = (by_step.iter().enumerate().filter(|it| *it.1 > 0.0)).map(|(number, &share)| {
        let step = &listing[number];
        let line = match facts.roles[number] == Role::Barrier && step.place.line.is_some()
            || calls_barrier(&facts.roles, step)
        {
            true => step.place.line.as_ref(),
            false => line_for(listing, number),
        };
        (step.address, line, share)
    });
    let uncounted = (elsewhere.into_iter())
        .map(|(address, share)| (address, program.place(address).line.as_ref(), share));

    let launch = launch_line(facts);
    let parts = counted
        .chain(uncounted)
        .map(|(address, line, share)| match launch {
            Some((address_of_launch, launch)) if line.is_none() && is_beneath(facts, address) => {
                (address_of_launch, Some(launch), share)
            }
            _ => (address, line, share),
        });
    summed(parts, program)
}

/// The largest sums of the `parts` of a kernel's time, by line or else by function.
pub(super) fn summed<'a>(
    parts: impl Iterator<Item = (Address, Option<&'a SourceLine>, f64)>,
    program: &Program<'a>,
) -> Vec<Line> {
    let mut sums: BTreeMap<_, Line> = BTreeMap::new();
    for (address, line, share) in parts {
        let module = program.module(address).map_or("", |it| it.name());
        let symbol = program.place(address).symbol.as_ref();
        let key = line.map(|it| (&it.file, it.line)).ok_or((module, symbol));
        let new = || Line {
            file: line.map(|it| it.file.clone()),
            line: line.map(|it| it.line),
            function: line.map(|it| &it.function).or(symbol).cloned(),
            module: module.into(),
            share: 0.0,
        };
        sums.entry(key).or_insert_with(new).share += share;
    }
    let all: f64 = sums.values().map(|line| line.share).sum();
    let mut lines: Vec<_> = sums
        .into_values()
        .filter(|line| line.share > LEAST_SHARE * all)
        .collect();
    lines.sort_by(|a, b| b.share.total_cmp(&a.share));
    lines.truncate(MOST_LINES);
    (lines.iter_mut()).for_each(|line| line.share = (line.share / all * 1e4).floor() / 1e4);
    lines
}

fn of_spots(facts: &Facts) -> Vec<Line> {
    let places = facts.spots.iter().filter_map(|(it, share)| {
        Some((
            (&it.file, it.line, &it.function, it.module.as_ref()?),
            *share,
        ))
    });
    let line =
        |((file, line, function, module), share): ((&Option<_>, _, &Option<_>, &String), f64)| {
            Line {
                file: file.clone(),
                line,
                function: function.clone(),
                module: module.clone(),
                share: (share * 1e4).floor() / 1e4,
            }
        };
    let largest = crate::hotspots::sums(places).into_iter().take(MOST_LINES);
    largest.filter(|it| it.1 > LEAST_SHARE).map(line).collect()
}

/// The line that launches the kernel, or else its most frequent one.
fn launch_line<'a>(facts: &Facts<'a>) -> Option<(Address, &'a SourceLine)> {
    let with_line = facts
        .listing
        .steps
        .iter()
        .filter(|step| step.place.line.is_some());
    let key = |step: &Step| (own_line(step.place).is_none(), step.executions as u64);
    let step = with_line.max_by_key(|step| key(step))?;
    Some((step.address, step.place.line.as_ref()?))
}

/// Whether the code is Kokkos's or the runtime's, and so works for the line that launched the kernel.
fn is_beneath(facts: &Facts, address: Address) -> bool {
    let program = facts.program;
    let is_kokkos = |name: &str| name.starts_with("Kokkos::");
    program.owner(address) != Owner::Program
        || frames(program.place(address)).next().is_some_and(is_kokkos)
        || program
            .module(address)
            .is_some_and(|it| it.name().contains("kokkoscore"))
}

/// Adds the time that has no samples: page faults where they happened, and waits where they were asked for.
fn with_time_in_the_system(facts: &Facts) -> (Vec<f64>, Vec<(Address, f64)>) {
    let working = facts.working().max(1e-3);
    let mut by_step: Vec<_> = facts
        .times
        .by_step
        .iter()
        .map(|share| share * working)
        .collect();
    let mut elsewhere: Vec<_> = facts
        .times
        .elsewhere
        .iter()
        .map(|it| (it.0, it.1 * working))
        .collect();
    let [in_faults, in_calls] = facts.system();
    // The faults of counted calls happen in a copy of the code, and so fall to where its time does.
    let native = facts.samples.filter(|it| !it.counted);
    for (&address, &count) in native.iter().flat_map(|it| &it.page_faults.addresses) {
        let share = in_faults * f64::from(count) / facts.page_faults().max(1.0);
        match facts.listing.number(address) {
            _ if facts.program.owner(address) == Owner::Kroof => {}
            Some(step) => by_step[step] += share,
            None => elsewhere.push((address, share)),
        }
    }
    let waiting = facts
        .library_calls
        .iter()
        .filter(|call| call.purpose.is_waiting());
    let mut waits: Vec<_> = waiting.map(|call| call.step).collect();
    let steps = facts.listing.steps.iter().enumerate();
    let system_calls = steps
        .filter(|(_, step)| step.operation() == Operation::SystemCall)
        .map(|it| it.0);
    let in_lock = facts.team.openmp / facts.team.size as f64 * f64::from(!waits.is_empty());
    // Buffered output is called often, but waits only where it calls the system.
    let is_reached = |step: usize| {
        facts
            .library_calls
            .iter()
            .any(|call| call.reach.contains(&step))
    };
    if system_calls.clone().any(is_reached) || waits.is_empty() {
        waits = system_calls.collect();
    }
    let all: f64 = waits
        .iter()
        .map(|&step| facts.listing[step].executions)
        .sum();
    for step in waits {
        by_step[step] +=
            (in_calls + in_lock + facts.team.mean_blocked()) * facts.listing[step].executions / all;
    }
    (by_step, elsewhere)
}

/// Moves the time of libraries, and of functions that have no line of the user's, to their callers.
pub(super) fn charge_callers(
    listing: &Listing,
    roles: &[Role],
    library_calls: &[LibraryCall],
    by_step: &mut [f64],
) {
    let has_line = |number: usize| own_line(listing[number].place).is_some();
    let lineless = listing
        .steps
        .iter()
        .enumerate()
        .filter_map(|(number, step)| {
            let is_call = matches!(step.operation(), Operation::Call | Operation::Jump)
                && (has_line(number) || calls_barrier(roles, step));
            let entry = step
                .target
                .filter(|&entry| is_call && listing[entry].place.symbol != step.place.symbol)?;
            Some((number, listing.reach(entry, has_line)))
        });
    let libraries = library_calls
        .iter()
        .map(|call| (call.step, call.reach.clone()));
    // Without lines, a library's function says more than its caller's name would.
    let libraries = libraries
        .filter(|(step, _)| line_for(listing, *step).is_some())
        .collect();
    for calls in [libraries, lineless.collect::<Vec<_>>()] {
        let charged = listing.charge(&calls, by_step);
        calls
            .iter()
            .zip(charged)
            .for_each(|((step, _), share)| by_step[*step] += share);
    }
}

fn calls_barrier(roles: &[Role], step: &Step) -> bool {
    step.place.line.is_some()
        && step
            .target
            .is_some_and(|entry| roles[entry] == Role::Barrier)
}

/// The line that a step works for: its own, or else the nearest in its block or the next.
pub(super) fn line_for<'a>(listing: &Listing<'a>, number: usize) -> Option<&'a SourceLine> {
    let before = (0..number)
        .rev()
        .take_while(|&it| !listing[it].ends_block && listing[it].next.is_some());
    let likely =
        |&it: &usize| match listing[it].taken > 0.5 && listing[it].operation() != Operation::Call {
            true => listing[it].target,
            false => listing[it].next,
        };
    let after = std::iter::successors(likely(&number), likely).take(64);
    let mut nearest = [number].into_iter().chain(before).chain(after);
    nearest
        .find_map(|it| own_line(listing[it].place))
        .or(listing[number].place.line.as_ref())
}
