//! Which instructions are the kernel's own work, and which are a library's or a barrier's.

use kroof_core::profile::{Address, Module, Operation, Owner, Place};

use super::listing::{Listing, Step, frames};
use crate::program::Program;
use crate::purpose::{Purpose, is_barrier};

/// A block copy that moves this much in a call is judged by its traffic, like a loop of the user's.
const LARGE_COPY: f64 = 1024.0;

/// What an instruction is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The user's code, with what is inlined in it.
    Work,
    /// A function of the C or C++ runtime.
    Library(Purpose),
    /// Kokkos's barrier for the threads of a team.
    Barrier,
}

/// A call from the program into a runtime library.
pub(super) struct LibraryCall<'a> {
    pub step: usize,
    /// The function, where a symbol names it.
    pub name: Option<&'a str>,
    pub purpose: Purpose,
    /// The steps that the call runs; none if they are the OpenMP runtime's, which is not counted.
    pub reach: Vec<usize>,
}

impl LibraryCall<'_> {
    /// Whether it waits inside the OpenMP runtime.
    pub fn is_openmp_lock(&self) -> bool {
        let is_openmp = |name: &str| {
            ["GOMP_", "__kmpc_", "omp_"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        self.purpose == Purpose::Lock && self.name.is_some_and(is_openmp)
    }
}

/// The role of each step, and the calls into libraries.
pub(super) fn assign<'a>(listing: &Listing<'a>) -> (Vec<Role>, Vec<LibraryCall<'a>>) {
    let mut roles: Vec<Role> = (listing.steps.iter())
        .map(|step| role_of(step.owner, step.place))
        .collect();
    let mut calls: Vec<LibraryCall> = Vec::new();
    for (number, step) in listing.steps.iter().enumerate() {
        let leaves = matches!(step.operation(), Operation::Call | Operation::Jump);
        if leaves && step.owner != Owner::Runtime && !is_stub(step) {
            calls.extend(library_call(listing, number));
        }
    }
    // In a static link, the library's own calls look like the program's.
    let mut is_inside = vec![false; roles.len()];
    (calls.iter().flat_map(|call| &call.reach)).for_each(|&step| is_inside[step] = true);
    calls.retain(|call| !is_inside[call.step]);
    calls.sort_by(|a, b| (listing[a.step].executions).total_cmp(&listing[b.step].executions));

    let mut reported = Vec::new();
    for call in calls {
        let role = match roles[call.step] {
            Role::Barrier => Role::Barrier,
            _ if is_large_copy(listing, &call) => Role::Work,
            _ => Role::Library(call.purpose),
        };
        call.reach.iter().for_each(|&step| roles[step] = role);
        reported.extend(matches!(role, Role::Library(_)).then_some(call));
    }
    mark_unnamed_barriers(listing, &mut roles);
    (roles, reported)
}

/// The role of code whose caller is not known. The C library's copies and locks have no public names.
pub(super) fn uncounted_role(program: &Program, address: Address) -> Role {
    let place = program.place(address);
    let is_mathematics = |module: &Module| {
        ["libm.", "libm-", "libmvec"]
            .iter()
            .any(|it| module.name().starts_with(it))
    };
    match role_of(program.owner(address), place) {
        Role::Library(_) => match place.symbol.as_deref().and_then(Purpose::of) {
            None if program.module(address).is_some_and(is_mathematics) => {
                Role::Library(Purpose::Mathematics)
            }
            None | Some(Purpose::Copy) => Role::Work,
            Some(purpose) => Role::Library(purpose),
        },
        role => role,
    }
}

/// The role that the names at an address give.
fn role_of(owner: Owner, place: &Place) -> Role {
    if frames(place).any(is_barrier) {
        Role::Barrier
    } else if owner == Owner::Runtime {
        Role::Library(Purpose::Other)
    } else {
        Role::Work
    }
}

/// A jump of the dynamic linker's procedure table, as opposed to a tail call.
pub(super) fn is_stub(step: &Step) -> bool {
    step.operation() == Operation::Jump && step.place.import.is_some() && step.place.line.is_none()
}

fn library_call<'a>(listing: &Listing<'a>, number: usize) -> Option<LibraryCall<'a>> {
    let step = &listing[number];
    // A stub may begin with a landing pad.
    let first = step.target.map(|target| &listing[target]);
    let second = first.filter(|it| !it.ends_block).and_then(|it| it.next);
    let stub = (first.into_iter().chain(second.map(|it| &listing[it]))).find(|it| is_stub(it));
    let jump = stub.unwrap_or(step);
    let entry = jump.target.map(|entry| &listing[entry]);
    let symbol = entry.and_then(|entry| entry.place.symbol.as_deref());
    let symbol = symbol.filter(|&symbol| step.place.symbol.as_deref() != Some(symbol));
    let name = jump.place.import.as_deref().or(symbol);
    let purpose = match entry {
        // The user's own function may have any name.
        Some(entry) if entry.place.line.is_some() => None,
        Some(entry) if entry.owner == Owner::Runtime => {
            Some(name.and_then(Purpose::of).unwrap_or(Purpose::Other))
        }
        _ => name.and_then(Purpose::of),
    }?;
    let is_callback = |step: usize| listing[step].place.line.is_some();
    Some(LibraryCall {
        step: number,
        name,
        purpose,
        reach: (step.target).map_or_else(Vec::new, |entry| listing.reach(entry, is_callback)),
    })
}

fn is_large_copy(listing: &Listing, call: &LibraryCall) -> bool {
    let stored = |step: &Step| match step.operation() {
        // The C library takes to a repeated move only for large blocks.
        Operation::Repeat => step.executions * 2.0 * LARGE_COPY,
        _ => step.executions * f64::from(step.memory().stores),
    };
    let bytes: f64 = call.reach.iter().map(|&step| stored(&listing[step])).sum();
    let entry = call.reach.first().map(|&entry| listing[entry].executions);
    call.purpose == Purpose::Copy && entry.is_some_and(|calls| bytes >= LARGE_COPY * calls)
}

/// Without line tables an inlined barrier has no name. It shows as a spin loop, and as updates of
/// Kokkos's own buffer that several threads make.
fn mark_unnamed_barriers(listing: &Listing, roles: &mut [Role]) {
    let is_part = |step: &Step| {
        let is_kokkos_buffer = |(label, _): (&str, f64)| label.starts_with("Kokkos::");
        let is_signal = step.operation() == Operation::Atomic || step.part(|it| it.shared) > 0.5;
        step.place.line.is_none()
            && !step.frames().any(|name| name.contains("atomic"))
            && (step.operation() == Operation::Pause
                || is_signal && step.views().any(is_kokkos_buffer))
    };
    let mut start = 0;
    for block in listing.steps.split_inclusive(|step| step.ends_block) {
        let end = start + block.len();
        if block.iter().any(is_part) {
            for (role, step) in roles[start..end].iter_mut().zip(block) {
                if *role == Role::Work && step.place.line.is_none() {
                    *role = Role::Barrier;
                }
            }
        }
        start = end;
    }
}
