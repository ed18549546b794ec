//! The files of kokkos-tools' simple kernel timer: a sum for each label, with no tree.
//!
//! `HOST-PID.dat` holds the run's seconds as an f64, then unpadded records: the u32 length of the rest,
//! the u32 length of the label, the label, u64 calls, f64 seconds, f64 sum of squares and the u32 kind.
//! It is in the byte order of its machine, which is little-endian on all that kroof runs on.

use std::path::Path;

use kroof_core::profile::{Kind, Lack, Node, Profile, WALL_TIME};
use kroof_core::text::of_bytes;
use serde::Deserialize;

use super::draft::{Draft, deviation, timed};
use super::input::{Format, Input, Processes};
use super::json;
use crate::Error;

const TOOL: &str = "kernel-timer";
/// By their number in a record. A region overlaps what ran in it, as a section does.
const KINDS: [Kind; 4] = [
    Kind::ParallelFor,
    Kind::ParallelReduce,
    Kind::ParallelScan,
    Kind::Section,
];
/// The bytes of a record after its first length, without the label.
const FIXED_BYTES: usize = 32;
/// The JSON gives the run's time to the millisecond.
const ROUNDING: f64 = 0.5e-3;

pub(super) fn read(inputs: &[Input], processes: Processes) -> Result<Vec<Draft>, Error> {
    let mut inputs = Vec::from_iter(inputs);
    inputs.sort_by_key(|input| process_of(&input.path));
    let size = match processes {
        Processes::Ranks => inputs.len(),
        Processes::Repeats => 1,
    };
    inputs.chunks(size).map(run).collect()
}

fn run(inputs: &[&Input]) -> Result<Draft, Error> {
    let profiles = inputs.iter().map(|input| profile(input));
    let files = inputs.iter().map(|input| input.path.clone()).collect();
    let draft = Draft::new(TOOL, files, profiles.collect::<Result<_, _>>()?)
        .lacking(
            Lack::Distribution,
            "It keeps no percentiles or extremes of single calls.",
        )
        .lacking(
            Lack::Nesting,
            "It keeps no tree, so its regions are listed as sections, which overlap the kernels.",
        )
        .lacking(
            Lack::Copies,
            "It does not time deep copies and fences, which count as time in no kernel.",
        );
    Ok(match inputs[0].format {
        Format::TimerSummary => draft.lacking(
            Lack::Ranks,
            "If kp_json_writer was given several ranks' files, calls and times are their sums.",
        ),
        _ => draft.with_unnumbered_ranks(),
    })
}

fn profile(input: &Input) -> Result<Profile, Error> {
    let mut profile = Profile::new(match input.format {
        Format::TimerBinary => input.parse_bytes(of_binary),
        Format::TimerJson => input.parse(|text| json::parse::<Wrapped>(text)?.data.tree()),
        _ => input.parse(|text| json::parse::<Document>(text)?.tree()),
    }?);
    if let Some(process) = process_of(&input.path).filter(|_| input.format != Format::TimerSummary)
    {
        (profile.metadata.host, profile.metadata.pid) = process;
    }
    Ok(profile)
}

/// The host and the process id, if the file still has the name that the timer gave it.
pub(super) fn process_of(path: &Path) -> Option<(String, u32)> {
    let (host, pid) = path.file_stem()?.to_str()?.rsplit_once('-')?;
    Some((host.into(), pid.parse().ok()?))
}

/// The format has no mark, but a record's two lengths agree. Without those, the name must tell.
pub(super) fn is_binary(path: &Path, bytes: &[u8]) -> bool {
    let mut rest = bytes;
    let seconds = take(&mut rest).map(f64::from_le_bytes);
    match take_length(&mut rest).zip(take_length(&mut rest)) {
        Some((record, label)) => record == label + FIXED_BYTES && bytes[8..16].contains(&0),
        None => {
            path.extension().is_some_and(|it| it == "dat")
                && seconds.is_some_and(|it| (1e-7..1e9).contains(&it))
        }
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    take(bytes).map(|it| u32::from_le_bytes(it) as usize)
}

fn of_binary(bytes: &[u8]) -> Result<Node, String> {
    const CUT_SHORT: &str = "is cut short, as by a full disk or an interrupted copy";
    let mut rest = bytes;
    let seconds = f64::from_le_bytes(take(&mut rest).ok_or(CUT_SHORT)?);
    let mut root = timed(Kind::Root, "", 1, seconds);
    while !rest.is_empty() {
        let place = bytes.len() - rest.len();
        let fault = |what| format!("damaged: the record at byte {place} {what}");
        let record = take_length(&mut rest).and_then(|length| rest.split_off(..length));
        let node = of_record(record.ok_or_else(|| fault(CUT_SHORT))?);
        let node = node.ok_or_else(|| fault("is not one of the kernel timer's"))?;
        // A region that was never popped has neither calls nor time.
        root.children.extend((node.calls > 0).then_some(node));
    }
    Ok(root)
}

fn of_record(mut bytes: &[u8]) -> Option<Node> {
    let length = take_length(&mut bytes)?;
    let label = of_bytes(bytes.split_off(..length)?);
    let calls = u64::from_le_bytes(take(&mut bytes)?);
    let seconds = f64::from_le_bytes(take(&mut bytes)?);
    let squares = f64::from_le_bytes(take(&mut bytes)?);
    let kind = *KINDS.get(take_length(&mut bytes)?)?;
    let mut node = timed(kind, &label, calls, seconds);
    node.metrics.get_mut(WALL_TIME)?.stddev = Some(deviation(seconds, squares, calls));
    bytes.is_empty().then_some(node)
}

#[derive(Deserialize)]
struct Wrapped {
    #[serde(rename = "kokkos-kernel-data")]
    data: Document,
}

/// The timer's own JSON, and with the other names that of `kp_json_writer`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Document {
    total_app_time: f64,
    #[serde(default, alias = "region-data")]
    region_perf_info: Vec<Entry>,
    #[serde(alias = "kernel-data")]
    kernel_perf_info: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Entry {
    kernel_name: String,
    call_count: u64,
    total_time: f64,
    kernel_type: String,
}

impl Document {
    fn tree(self) -> Result<Node, String> {
        let node = |kind, it: &Entry| timed(kind, &it.kernel_name, it.call_count, it.total_time);
        // The timer calls every region a scan.
        let regions = self.region_perf_info.iter();
        let mut children = Vec::from_iter(regions.map(|it| node(Kind::Section, it)));
        for entry in &self.kernel_perf_info {
            let kind = match entry.kernel_type.replace('_', "-").as_str() {
                "PARALLEL-FOR" => Kind::ParallelFor,
                "PARALLEL-REDUCE" => Kind::ParallelReduce,
                "PARALLEL-SCAN" => Kind::ParallelScan,
                "REGION" => Kind::Section,
                other => return Err(format!("damaged: {other:?} is no kernel-type")),
            };
            children.push(node(kind, entry));
        }
        children.retain(|child| child.calls > 0);
        let kernels = children.iter().filter(|it| it.kind.is_kernel());
        let in_kernels: f64 = kernels.filter_map(|it| it.total(WALL_TIME)).sum();
        let seconds = in_kernels.clamp(self.total_app_time, self.total_app_time + ROUNDING);
        Ok(Node {
            children,
            ..timed(Kind::Root, "", 1, seconds)
        })
    }
}
