//! Which executions wait for another thread, and so differ from run to run: barriers, spin loops,
//! and the retries of a contended atomic update.

use std::collections::{HashMap, VecDeque};

use kroof_core::profile::{Operation, Storage};

use super::listing::{Listing, Step};
use super::roles::Role;

/// A loop that only waits has no more steps than this.
const LONGEST_LOOP: usize = 96;

/// For each step, the executions that wait.
pub(super) fn executions(listing: &Listing, roles: &[Role]) -> Vec<f64> {
    let in_barrier =
        |(step, role): (&Step, &Role)| f64::from(*role == Role::Barrier) * step.executions;
    let mut waiting: Vec<f64> = listing.steps.iter().zip(roles).map(in_barrier).collect();
    for (number, step) in listing.steps.iter().enumerate() {
        let is_candidate = match step.operation() {
            Operation::Pause | Operation::Atomic => true,
            Operation::Branch => step.target.is_some_and(|target| target <= number),
            _ => false,
        };
        let Some(steps) = is_candidate.then(|| idle_loop(listing, number)).flatten() else {
            continue;
        };
        let turns = match step.operation() {
            Operation::Pause => f64::MAX,
            _ if polls(listing, &steps) => f64::MAX,
            Operation::Atomic => retries(listing, &steps),
            _ => continue,
        };
        for step in steps {
            waiting[step] = waiting[step].max(turns.min(listing[step].executions));
        }
    }
    waiting
}

/// The shortest way from `start` back to it that calls nothing, and changes data only atomically.
fn idle_loop(listing: &Listing, start: usize) -> Option<Vec<usize>> {
    let is_idle = |step: &Step| match step.operation() {
        Operation::Call | Operation::Return => false,
        Operation::Atomic => true,
        _ => step.memory().stores == 0 || step.touches(Storage::Frame),
    };
    let (mut came_from, mut pending) = (HashMap::new(), VecDeque::from([(start, 1)]));
    while let Some((number, length)) = pending.pop_front() {
        for next in listing[number].successors() {
            if next == start {
                let back = std::iter::successors(Some(number), |it| came_from.get(it).copied());
                let mut steps: Vec<_> = back.collect();
                steps.reverse();
                return Some(steps);
            }
            if length < LONGEST_LOOP && is_idle(&listing[next]) && !came_from.contains_key(&next) {
                came_from.insert(next, number);
                pending.push_back((next, length + 1));
            }
        }
    }
    None
}

/// Whether a loop reads memory and carries nothing from turn to turn, so that only another thread can end it.
fn polls(listing: &Listing, steps: &[usize]) -> bool {
    let steps = || steps.iter().map(|&number| &listing[number]);
    let (mut inputs, mut written) = (0, 0);
    // From the step after a branch, so that the flags are no input.
    let first = steps().position(|it| it.operation() == Operation::Branch);
    for step in steps()
        .cycle()
        .skip(first.map_or(0, |it| it + 1))
        .take(steps().len())
    {
        inputs |= (step.instruction.reads.0 | step.memory().address.0) & !written;
        written |= step.instruction.writes.0;
    }
    inputs & written == 0
        && steps().any(|it| it.memory().loads > 0)
        && steps().all(|it| !it.is_float() && it.memory().stores == 0)
}

/// How often a loop that begins with an atomic update went round because of what that returned.
fn retries(listing: &Listing, steps: &[usize]) -> f64 {
    let is_branch = |&place: &usize| listing[steps[place]].operation() == Operation::Branch;
    let mut branches = (0..steps.len()).filter(is_branch);
    let (Some(place), None) = (branches.next(), branches.next()) else {
        return 0.0;
    };
    let (update, branch) = (&listing[steps[0]], &listing[steps[place]]);
    let mut results = update.instruction.writes.0;
    for instruction in steps[1..place].iter().map(|&it| listing[it].instruction) {
        results = match instruction.reads.0 & results {
            0 => results & !instruction.writes.0,
            _ => results | instruction.writes.0,
        };
    }
    let again = steps[(place + 1) % steps.len()];
    let exit = branch.successors().find(|&it| it != again);
    let Some(exit) = exit.filter(|_| branch.instruction.reads.0 & results != 0) else {
        return 0.0;
    };
    let turns = steps.iter().map(|&it| listing[it].executions);
    turns.fold(
        (branch.executions - listing[exit].executions).max(0.0),
        f64::min,
    )
}
