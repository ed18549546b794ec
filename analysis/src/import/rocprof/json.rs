//! rocprofv3's `results.json`, whose records name kernels, counters and agents by their ids.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::process::{Dispatch, Kernels, Process, gpu, launch};
use crate::import::json;

pub const KEY: &str = "rocprofiler-sdk-tool";
/// `ROCPROFILER_AGENT_TYPE_GPU`.
const GPU: u32 = 2;

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Results>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Results {
    metadata: Metadata,
    agents: Vec<Agent>,
    counters: Vec<Counter>,
    strings: Strings,
    kernel_symbols: Vec<Symbol>,
    buffer_records: Records,
    callback_records: Records,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Metadata {
    command: Vec<String>,
}

#[derive(Deserialize)]
struct Id {
    handle: u64,
}

#[derive(Deserialize)]
struct Agent {
    id: Id,
    r#type: u32,
    name: String,
    product_name: String,
    cu_count: u64,
}

#[derive(Deserialize)]
struct Counter {
    id: Id,
    name: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Strings {
    correlation_id: Renames,
}

/// The names that `--kernel-rename` gives, by external correlation id.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Renames {
    external: Vec<Rename>,
}

#[derive(Deserialize)]
struct Rename {
    key: u64,
    value: String,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: u64,
    formatted_kernel_name: String,
    arch_vgpr_count: Option<u64>,
    accum_vgpr_count: Option<u64>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Records {
    kernel_dispatch: Vec<Record>,
    counter_collection: Vec<Collection>,
}

#[derive(Deserialize)]
struct Record {
    correlation_id: Correlation,
    start_timestamp: Option<u64>,
    end_timestamp: Option<u64>,
    dispatch_info: Info,
}

#[derive(Deserialize)]
struct Correlation {
    external: u64,
}

#[derive(Deserialize)]
struct Info {
    agent_id: Id,
    kernel_id: u64,
    group_segment_size: u64,
    workgroup_size: Size,
    grid_size: Size,
}

#[derive(Deserialize)]
struct Size {
    x: u64,
    y: u64,
    z: u64,
}

#[derive(Deserialize)]
struct Collection {
    dispatch_data: Record,
    /// One for each instance of each counter.
    records: Vec<Count>,
}

#[derive(Deserialize)]
struct Count {
    counter_id: Id,
    value: f64,
}

pub(super) fn read(text: &str) -> Result<Vec<Process>, String> {
    let processes = json::parse::<Document>(text)?.processes.into_iter();
    processes
        .map(|it| process(it).map_err(|cause| format!("damaged: {cause}")))
        .collect()
}

fn process(results: Results) -> Result<Process, String> {
    let symbols: HashMap<_, _> = results
        .kernel_symbols
        .iter()
        .map(|it| (it.kernel_id, it))
        .collect();
    let renames = results.strings.correlation_id.external.iter();
    let renames: HashMap<_, _> = renames.map(|it| (it.key, &it.value)).collect();
    let counters: HashMap<_, _> = results
        .counters
        .iter()
        .map(|it| (it.id.handle, &it.name))
        .collect();
    let add = |kernels: &mut Kernels, record: &Record| {
        let info = &record.dispatch_info;
        let symbol = (symbols.get(&info.kernel_id))
            .ok_or(format!("kernel {} has no symbol", info.kernel_id))?;
        let name = renames.get(&record.correlation_id.external).copied();
        let name = name.unwrap_or(&symbol.formatted_kernel_name);
        let [grid, block] = [&info.grid_size, &info.workgroup_size].map(|it| [it.x, it.y, it.z]);
        let registers = symbol.arch_vgpr_count.zip(symbol.accum_vgpr_count);
        let dispatch = Dispatch {
            agent: Some(info.agent_id.handle),
            span: record
                .start_timestamp
                .zip(record.end_timestamp)
                .map(Into::into),
            launch: registers
                .map(|(a, b)| launch(grid, block, a.saturating_add(b), info.group_segment_size)),
        };
        kernels.add(name, dispatch).map(|()| name)
    };
    let (mut traced, mut counted) = (Kernels::default(), Kernels::default());
    for record in &results.buffer_records.kernel_dispatch {
        add(&mut traced, record)?;
    }
    for collection in &results.callback_records.counter_collection {
        let name = add(&mut counted, &collection.dispatch_data)?;
        let (kernel, mut seen) = (counted.named(name), HashSet::new());
        for Count { counter_id, value } in &collection.records {
            let counter = counters.get(&counter_id.handle);
            let counter = counter.ok_or(format!("counter {} has no name", counter_id.handle))?;
            kernel.count(counter, *value, seen.insert(counter_id.handle))?;
        }
    }
    let gpus = results.agents.iter().filter(|it| it.r#type == GPU);
    Ok(Process {
        files: Vec::new(),
        agents: gpus
            .map(|it| (it.id.handle, gpu(&it.product_name, &it.name, it.cu_count)))
            .collect(),
        traced: traced.unless_empty(),
        counted: counted.unless_empty(),
        command: results.metadata.command,
    })
}
