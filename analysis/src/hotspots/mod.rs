//! Where the launching thread's time went, by function, line and activity.

mod ranks;
mod spot;

use std::collections::BTreeMap;

use kroof_core::profile::{Activity, Hotspot, Kind, Node, Profile, Samples, Spot};

pub use self::ranks::add_waiting;
use crate::program::Program;
use crate::times::wall_self_seconds;

/// A profile lists so many. The rest keep their label and activity, and lose their place.
const MOST_LISTED: usize = 2000;

/// The `hotspots` of `profile`, by the functions and lines that it holds.
pub fn of(profile: &Profile) -> Vec<Hotspot> {
    let mut listed = of_tree(&profile.tree, &Program::new(&profile.code));
    for rare in listed.iter_mut().skip(MOST_LISTED) {
        rare.spot = Spot {
            activity: rare.spot.activity,
            ..Spot::default()
        };
    }
    by_label(
        listed
            .into_iter()
            .map(|it| ((it.kind, it.label, it.spot), it.seconds)),
    )
}

/// Those of each label, longest first.
pub(crate) fn of_tree(root: &Node, program: &Program) -> Vec<Hotspot> {
    by_label(root.walk().flat_map(|node| {
        let spots = of_node(node, program).into_iter();
        spots.map(|(spot, seconds)| ((node.kind, node.label.clone(), spot), seconds))
    }))
}

fn by_label(parts: impl Iterator<Item = ((Kind, String, Spot), f64)>) -> Vec<Hotspot> {
    let hotspot = |((kind, label, spot), seconds)| Hotspot {
        label,
        kind,
        spot,
        seconds,
    };
    sums(parts).into_iter().map(hotspot).collect()
}

/// The parts of the node's self time, longest first.
pub(crate) fn of_node(node: &Node, program: &Program) -> Vec<(Spot, f64)> {
    let own = wall_self_seconds(node).filter(|&own| own > 0.0);
    let Some((samples, own)) = node.samples.as_ref().zip(own) else {
        return Vec::new();
    };
    let shares = shares(samples, program).into_iter();
    shares.map(|(spot, share)| (spot, share * own)).collect()
}

/// The same as shares of the sampled time that is not kroof's.
pub(crate) fn shares(samples: &Samples, program: &Program) -> Vec<(Spot, f64)> {
    let stacks = samples.stacks.iter().filter(|stack| stack.2 > 0.0);
    let spots = stacks
        .filter_map(|(frames, state, seconds)| Some((spot::of(&frames, state, program)?, seconds)));
    let mut spots = sums(spots);
    let all: f64 = spots.iter().map(|it| it.1).sum();
    spots.iter_mut().for_each(|it| it.1 /= all);
    spots
}

/// The sum of the seconds under each key, longest first.
pub(crate) fn sums<K: Ord>(parts: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = BTreeMap::<K, f64>::new();
    for (key, seconds) in parts {
        *sums.entry(key).or_default() += seconds;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

/// One entry for each function and activity of `spots`, which fall in size, with its hottest line.
pub(crate) fn by_function<K: Ord + Clone>(
    spots: impl IntoIterator<Item = (K, Spot, f64)>,
) -> Vec<(K, Spot, f64)> {
    let mut functions = BTreeMap::new();
    for (key, spot, seconds) in spots {
        let function = (
            key.clone(),
            spot.function.clone(),
            spot.module.clone(),
            spot.activity,
        );
        functions.entry(function).or_insert((key, spot, 0.0)).2 += seconds;
    }
    let mut functions = Vec::from_iter(functions.into_values());
    functions.sort_by(|a, b| b.2.total_cmp(&a.2));
    functions
}

/// The sums of `lines` for each label and function, longest first.
pub(crate) fn by_label_and_function<'a>(
    lines: impl IntoIterator<Item = ((Kind, &'a str, Spot), f64)>,
) -> Vec<Hotspot> {
    let lines = sums(lines).into_iter();
    let functions =
        by_function(lines.map(|((kind, label, spot), seconds)| ((kind, label), spot, seconds)));
    let hotspot = |((kind, label), spot, seconds): ((_, &str), _, _)| Hotspot {
        label: label.into(),
        kind,
        spot,
        seconds,
    };
    functions.into_iter().map(hotspot).collect()
}

/// What a table calls the function of `spot`.
pub fn title(spot: &Spot) -> String {
    match (&spot.function, &spot.module, spot.activity) {
        (Some(function), ..) => function.clone(),
        (_, _, Activity::Python) => "(the Python interpreter)".into(),
        (_, Some(module), _) => format!("(in {module})"),
        (_, _, Activity::Compute) => "(not sampled)".into(),
        _ => "(the operating system)".into(),
    }
}

/// Such as `solver.cpp:88`.
pub fn line(spot: &Spot) -> Option<String> {
    let file = spot.file.as_deref()?;
    Some(format!(
        "{}:{}",
        file.rsplit('/').next().unwrap_or(file),
        spot.line?
    ))
}

/// Such as `MPI_Allreduce at solver.cpp:88`.
pub fn place(spot: &Spot) -> String {
    title(spot) + &line(spot).map_or(String::new(), |line| format!(" at {line}"))
}

/// What a report calls `activity`.
pub fn noun(activity: Activity) -> &'static str {
    match activity {
        Activity::Compute => "computing",
        Activity::Mpi => "MPI",
        Activity::Io => "I/O",
        Activity::ThreadWait => "waiting for threads",
        Activity::GpuWait => "waiting for the GPU",
        Activity::Python => "Python",
        Activity::System => "operating system",
        other => other.as_str(),
    }
}

/// What to do about time outside kernels that goes to `activity`.
pub(crate) fn remedy(activity: Activity) -> &'static str {
    match activity {
        Activity::Mpi => {
            "Send fewer and larger messages, combine reductions, or overlap them with kernels through the non-blocking calls."
        }
        Activity::Io => {
            "Write less or less often, in large binary blocks, or hand the output to another thread."
        }
        Activity::Allocation => {
            "Allocate once, outside the loop, and reuse the memory; each new page also costs a fault when it is first touched."
        }
        Activity::ThreadWait => {
            "Find the thread that it waits for, and give that less to do or start it sooner."
        }
        Activity::GpuWait => {
            "Wait for the GPU later or less often, or give the host other work meanwhile."
        }
        Activity::Sleep => "Remove the sleep, or wait for the event itself.",
        Activity::Python => {
            "Give each call from Python more work, or move the loop around it into compiled code."
        }
        Activity::System => "`strace -c` lists the system calls.",
        _ => {
            "It runs on one thread, outside Kokkos. Turn its loops into kernels, or make it do less."
        }
    }
}
