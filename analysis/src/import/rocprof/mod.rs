//! rocprofv3's kernel traces and counters, and the roofs that rocprof-compute measures.
//!
//! A process leaves files with one prefix. A GPU counts few things at once, so the program runs once for
//! each set of counters, a pass. Processes with the same counters are ranks, and the others are passes.

mod csv;
mod json;
mod process;
mod table;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kroof_core::profile::{
    ComponentStatus, GPU_TIME, GpuDetails, Kind, Lack, Metric, Node, Profile, Roof, Status,
};

pub(super) use self::csv::is_table;
pub(super) use self::json::KEY as JSON_KEY;
use self::process::{Kernel, Process};
use super::draft::{Draft, untimed_root};
use super::input::{Input, Processes};
use crate::Error;

const TOOL: &str = "rocprofv3";
/// What follows the prefix in the name of a file.
const ENDINGS: [&str; 4] = [
    "kernel_trace.csv",
    "counter_collection.csv",
    "agent_info.csv",
    "results.json",
];

pub(super) fn is_named_as_result(path: &Path) -> bool {
    let name = path.to_string_lossy();
    ENDINGS[..2].iter().any(|ending| name.ends_with(ending))
}

pub(super) fn read(inputs: &[Input], processes: Processes) -> Result<Vec<Draft>, Error> {
    let (mut all, mut roofs) = (BTreeMap::<_, Process>::new(), Vec::new());
    for input in inputs {
        let parts = input.parse(|text| match text.trim_start().starts_with('{') {
            true => json::read(text),
            false => csv::read(text, &mut roofs).map(Vec::from_iter),
        })?;
        for (place, mut part) in parts.into_iter().enumerate() {
            part.files.push(input.path.clone());
            all.entry((input.folder(), prefix(&input.path), place))
                .or_default()
                .absorb(part);
        }
    }
    let mut passes = BTreeMap::<_, Vec<&Process>>::new();
    for process in all.values().filter(|it| it.has_kernels()) {
        passes
            .entry(process.counter_names())
            .or_default()
            .push(process);
    }
    let Some(first) = passes.values().next() else {
        return Err(inputs[0]
            .error("it holds no kernel: give the files of `rocprofv3 --kernel-trace` or `--pmc`"));
    };
    if let Some(odd) = passes.values().find(|pass| pass.len() != first.len()) {
        return Err(Error::new(
            &odd[0].files[0],
            format!(
                "its counters were read in {} of the processes, and those of {} in {}: give every pass of one run, with all of its ranks",
                odd.len(),
                first[0].files[0].display(),
                first.len()
            ),
        ));
    }
    let ranks = (0..first.len()).map(|rank| Vec::from_iter(passes.values().map(|pass| pass[rank])));
    let size = match processes {
        Processes::Ranks => first.len(),
        Processes::Repeats => 1,
    };
    Vec::from_iter(ranks)
        .chunks(size)
        .map(|ranks| run(ranks, &roofs))
        .collect()
}

/// With the process id as a number, so that 99 comes before 100.
fn prefix(path: &Path) -> (Option<u64>, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let prefix = ENDINGS
        .iter()
        .find_map(|it| name.strip_suffix(it))
        .unwrap_or(&name);
    (prefix.trim_end_matches('_').parse().ok(), prefix.into())
}

/// `ranks` has the passes of each rank, with the one that read no counters first.
fn run(ranks: &[Vec<&Process>], roofs: &[Roof]) -> Result<Draft, Error> {
    let files = ranks
        .iter()
        .flatten()
        .flat_map(|it| it.files.iter().cloned());
    let files = Vec::from_iter(files.collect::<BTreeSet<PathBuf>>());
    let profiles = ranks
        .iter()
        .enumerate()
        .map(|(rank, passes)| profile(rank, passes, roofs));
    let draft = Draft::new(TOOL, files, profiles.collect::<Result<_, _>>()?);
    let sentence =
        "It holds only the GPU's kernels, so the run stands here for their times together.";
    Ok(draft.lacking(Lack::Host, sentence).with_unnumbered_ranks())
}

fn profile(rank: usize, passes: &[&Process], roofs: &[Roof]) -> Result<Profile, Error> {
    let Some((timed, kernels)) = passes.iter().find_map(|it| Some((it, it.timed()?))) else {
        let cause =
            "it has no timestamps: give it together with the files of `rocprofv3 --kernel-trace`";
        return Err(Error::new(&passes[0].files[0], cause));
    };
    let mut gpu = passes.iter().find_map(|it| it.gpu()).unwrap_or_default();
    let mut root = untimed_root();
    for (label, kernel) in kernels.iter() {
        let mut node = node(label, kernel, timed.counted.is_some());
        for counted in passes
            .iter()
            .filter_map(|it| it.counted.as_ref()?.get(label))
        {
            for (name, metric) in counted.counters(node.calls) {
                node.metrics.entry(name).or_insert(metric);
            }
        }
        node.work = work::of(&node, &gpu.compute_capability).map(Box::new);
        root.children.push(node);
    }
    let has_work = root.children.iter().any(|it| it.work.is_some());
    let mut profile = Profile::new(root);
    profile.components.push(ComponentStatus {
        name: "gpu_roofline".into(),
        status: if has_work {
            Status::Active
        } else {
            Status::Unavailable
        },
        reason: (!has_work).then(|| "the files hold no counters of FLOPs or bytes".into()),
        remedy: (!has_work).then(|| work::REMEDY.into()),
        notes: Vec::new(),
    });
    let model = if gpu.model.is_empty() {
        "an AMD GPU"
    } else {
        &gpu.model
    };
    let with_model = |roof: &Roof| Roof {
        hardware: model.into(),
        ..roof.clone()
    };
    profile.roofs = roofs.iter().map(with_model).collect();
    // The files do not tell whether ranks shared a GPU.
    gpu.uuid = format!("of rank {rank}");
    profile.hardware.gpu = Some(gpu);
    profile.metadata.command.clone_from(&timed.command);
    profile.metadata.timing = [("hip".into(), "device".into())].into();
    Ok(profile)
}

fn node(label: &str, kernel: &Kernel, was_counting: bool) -> Node {
    let mut time: Metric = kernel.nanoseconds.metric(1e-9);
    time.exclusive = time.total;
    if was_counting {
        time.mark_estimate(
            "it was timed while counters were read, which runs kernels one at a time",
        );
        time.remedy = Some("add the files of a run with --kernel-trace alone".into());
    }
    Node {
        calls: kernel.calls,
        backend: Some("hip".into()),
        metrics: [(GPU_TIME.into(), time)].into(),
        gpu: (kernel.shapes != GpuDetails::default()).then(|| kernel.shapes.clone().into()),
        ..Node::new(Kind::GpuKernel, label)
    }
}
