//! Says what one stack was doing, in the user's terms.

use kroof_core::profile::{Activity, Address, Owner, Place, Spot, State};

use crate::program::Program;
use crate::purpose::{Purpose, is_barrier};

struct Frame<'a> {
    module: Option<&'a str>,
    owner: Owner,
    place: &'a Place,
}

impl<'a> Frame<'a> {
    /// A library that is linked statically is known by its standard names, in code that has no lines.
    fn at(address: Address, program: &Program<'a>) -> Self {
        let place = program.place(address);
        let symbol = place.symbol.as_deref().filter(|_| place.line.is_none());
        let owner = match (program.owner(address), symbol) {
            (Owner::Program, _)
                if place
                    .symbol
                    .as_deref()
                    .is_some_and(|it| it.starts_with("PMPI_")) =>
            {
                Owner::Mpi
            }
            (Owner::Program, Some(name)) if is_mpi(name) => Owner::Mpi,
            (Owner::Program, Some(name))
                if name.starts_with("libcudart_static_") || gpu_call(name).is_some() =>
            {
                Owner::Gpu
            }
            (Owner::Program, Some(name))
                if name.starts_with("GOMP_") || name.starts_with("gomp_") =>
            {
                Owner::OpenMp
            }
            (Owner::Program, Some(name)) if Purpose::of(name).is_some() => Owner::Runtime,
            (owner, _) => owner,
        };
        let module = program.module(address).map(|it| it.name());
        Self {
            module,
            owner,
            place,
        }
    }

    fn symbol(&self) -> Option<&'a str> {
        self.place.symbol.as_deref()
    }
}

/// The standard keeps these names for MPI: `MPI_Allreduce`, and Fortran's `mpi_allreduce_`.
fn is_mpi(name: &str) -> bool {
    name.starts_with("MPI_") || name.starts_with("mpi_") && name.ends_with('_')
}

/// What a call of CUDA's or HIP's runtime or driver is for.
fn gpu_call(name: &str) -> Option<Activity> {
    let verb = ["cuda", "hip", "cu"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    let has = |parts: &[&str]| parts.iter().any(|part| verb.contains(part));
    match () {
        _ if !verb.starts_with(|c: char| c.is_ascii_uppercase()) => None,
        _ if has(&["Synchronize", "Memcpy"]) => Some(Activity::GpuWait),
        _ if has(&["Malloc", "Alloc", "Free"]) => Some(Activity::Allocation),
        _ => has(&["Launch", "Memset"]).then_some(Activity::Compute),
    }
}

/// None for time in kroof's own code.
pub(super) fn of(addresses: &[Address], state: State, program: &Program) -> Option<Spot> {
    let frames: Vec<_> = addresses.iter().map(|&it| Frame::at(it, program)).collect();
    let is_library = |it: &&Frame| matches!(it.owner, Owner::Runtime | Owner::OpenMp | Owner::Gpu);
    let beneath_a_call = frames.iter().take_while(is_library).count();
    let is_watching = frames.iter().any(|it| it.owner == Owner::GpuProfiler);
    if is_watching
        || frames
            .get(beneath_a_call)
            .is_some_and(|it| it.owner == Owner::Kroof)
    {
        return None;
    }
    let in_mpi = frames.iter().rposition(|it| it.owner == Owner::Mpi);
    let (library, callers) = frames.split_at(in_mpi.map_or(beneath_a_call, |entry| entry + 1));
    // A counted call reaches a library through kroof.
    let callers: Vec<_> = callers
        .iter()
        .filter(|it| it.owner != Owner::Kroof)
        .collect();
    let line = callers.iter().find_map(|it| it.place.line.as_ref());
    let (mut function, module) = match library.last() {
        // The caller knows the name even where the function has gone on to another.
        Some(entry) => (
            callers
                .first()
                .and_then(|it| it.place.import.as_deref())
                .or(entry.symbol()),
            entry.module,
        ),
        None => (
            own_function(&callers),
            callers.first().and_then(|it| it.module),
        ),
    };
    let mut activity = match in_mpi {
        Some(_) => {
            function = function
                .map(|name| name.strip_prefix(['P', 'p']).unwrap_or(name))
                .filter(|name| is_mpi(name));
            match function.is_some_and(|name| name.to_ascii_uppercase().starts_with("MPI_FILE_")) {
                true => Activity::Io,
                false => Activity::Mpi,
            }
        }
        None => activity(function, library, callers.first().copied(), state),
    };
    function = function.or(match state {
        State::Reading => Some("read"),
        State::Writing => Some("write"),
        _ => None,
    });
    let mut module = module;
    let interpreter = callers.first().filter(|it| it.owner == Owner::Python);
    if let Some(interpreter) = interpreter.filter(|_| {
        matches!(
            activity,
            Activity::Compute | Activity::Allocation | Activity::System
        )
    }) {
        (function, module, activity) = (None, interpreter.module, Activity::Python);
    }
    Some(Spot {
        function: function.map(Into::into),
        module: module.map(Into::into),
        file: line.map(|it| it.file.clone()),
        line: line.map(|it| it.line),
        activity,
    })
}

/// The function of the innermost of `frames`. In a stripped library it is the nearest that has a name.
fn own_function<'a>(frames: &[&Frame<'a>]) -> Option<&'a str> {
    let first = frames.first()?;
    // Line tables name the function that was inlined there, but often without its scope.
    let inlined = first.place.line.as_ref().map(|it| it.function.as_str());
    let says_more = |name: &&str| {
        !["", "operator()"].contains(name)
            && first.symbol().is_none_or(|symbol| !symbol.ends_with(name))
    };
    let in_module = frames
        .iter()
        .take_while(|it| it.module == first.module)
        .count();
    let named = || frames[..in_module].iter().find_map(|it| it.symbol());
    (inlined.filter(says_more).or_else(named))
        .or_else(|| frames.get(in_module)?.place.import.as_deref())
}

/// That of a call of `function`, which has gone into the frames of a `library` from its `caller`.
fn activity(
    function: Option<&str>,
    library: &[Frame],
    caller: Option<&Frame>,
    state: State,
) -> Activity {
    let called = function.filter(|_| !library.is_empty());
    let names = || {
        called
            .into_iter()
            .chain(library.iter().rev().filter_map(Frame::symbol))
    };
    let has = |owner| library.iter().any(|it| it.owner == owner);
    let of_caller = caller.iter().flat_map(|it| {
        it.symbol()
            .into_iter()
            .chain(it.place.inlined.iter().map(String::as_str))
    });
    let by_name = |name| match Purpose::of(name)? {
        Purpose::Allocation => Some(Activity::Allocation),
        Purpose::InputOutput => Some(Activity::Io),
        Purpose::Lock => Some(Activity::ThreadWait),
        Purpose::Sleep if name.ends_with("sched_yield") => Some(Activity::ThreadWait),
        Purpose::Sleep => Some(Activity::Sleep),
        _ => None,
    };
    let by_state = match state {
        State::Running => Activity::Compute,
        State::PageFault => Activity::Allocation,
        State::Reading | State::Writing | State::Io => Activity::Io,
        State::Sleeping => Activity::Sleep,
        State::Waiting => Activity::ThreadWait,
        _ => Activity::System,
    };
    if has(Owner::Gpu) {
        let is_asleep = matches!(by_state, Activity::Sleep | Activity::ThreadWait);
        names().find_map(gpu_call).unwrap_or(if is_asleep {
            Activity::GpuWait
        } else {
            Activity::Compute
        })
    } else if has(Owner::OpenMp) || of_caller.clone().any(is_barrier) {
        Activity::ThreadWait
    } else {
        names().find_map(by_name).unwrap_or(by_state)
    }
}
