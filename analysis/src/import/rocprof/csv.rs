//! rocprofv3's `kernel_trace`, `counter_collection` and `agent_info` tables, and rocprof-compute's `roofline.csv`.

use std::collections::{HashMap, HashSet};

use kroof_core::profile::{Device, Roof, RoofKind};

use super::process::{Dispatch, Kernels, Process, gpu, launch};
use super::table::{Column, Row, Table};

/// The columns that tell each table.
const COUNTERS: &[&str] = &["Kernel_Name", "Counter_Name"];
const TRACE: &[&str] = &["Kernel_Name", "Agent_Id"];
const AGENTS: &[&str] = &["Agent_Type", "Cu_Count"];
const ROOFS: &[&str] = &["HBMBw", "FP64Flops"];

const SPAN: [&str; 2] = ["Start_Timestamp", "End_Timestamp"];
const SHAPE: [&str; 9] = [
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "LDS_Block_Size",
];
/// In GB/s and GFLOP/s.
const ROOF_COLUMNS: [(&str, &str, RoofKind); 10] = [
    ("FP64Flops", "fp64", RoofKind::Compute),
    ("FP32Flops", "fp32", RoofKind::Compute),
    ("FP16Flops", "fp16", RoofKind::Compute),
    ("MFMAF64Flops", "fp64_tensor", RoofKind::Compute),
    ("MFMAF32Flops", "fp32_tensor", RoofKind::Compute),
    ("MFMAF16Flops", "fp16_tensor", RoofKind::Compute),
    ("MFMABF16Flops", "bf16_tensor", RoofKind::Compute),
    ("L1Bw", "L1", RoofKind::Bandwidth),
    ("L2Bw", "L2", RoofKind::Bandwidth),
    ("HBMBw", "DRAM", RoofKind::Bandwidth),
];

pub fn is_table(text: &str) -> bool {
    [COUNTERS, TRACE, AGENTS, ROOFS]
        .iter()
        .any(|columns| Table::with(text, columns).is_some())
}

/// A part of a process; or none, if the table is one of `roofs`.
pub(super) fn read(text: &str, roofs: &mut Vec<Roof>) -> Result<Option<Process>, String> {
    let mut process = Process::default();
    // Without its counters' names, such a table would pass for a trace with many more calls.
    if let Some(table) =
        Table::with(text, COUNTERS).or_else(|| Table::with(text, &["Counter_Value"]))
    {
        process.counted = Some(counters(&table)?.unless_empty().ok_or("it holds no row")?);
    } else if let Some(table) = Table::with(text, TRACE) {
        process.traced = Some(trace(&table)?.unless_empty().ok_or("it holds no row")?);
    } else if let Some(table) = Table::with(text, AGENTS) {
        add_agents(&table, &mut process)?;
    } else if let Some(table) = Table::with(text, ROOFS) {
        *roofs = of_roofs(&table)?;
        return Ok(None);
    }
    Ok(Some(process))
}

/// `2` or `Agent 2`. With `--agent-index type-relative` it is `GPU 0`, which is no node id.
fn agent(row: &Row, column: Column) -> Option<u64> {
    row.text(column).trim_start_matches("Agent ").parse().ok()
}

fn trace(table: &Table) -> Result<Kernels, String> {
    let (name, agent_id) = (table.column("Kernel_Name")?, table.column("Agent_Id")?);
    let (span, shape) = (
        [table.column(SPAN[0])?, table.column(SPAN[1])?],
        table.columns(SHAPE),
    );
    let mut kernels = Kernels::default();
    table.each_row(|row| {
        if row.text(name).is_empty() {
            return Err("it names no kernel".into());
        }
        let shape = shape.map(|columns| row.wholes(columns)).transpose()?;
        let dispatch = Dispatch {
            agent: agent(row, agent_id),
            span: Some(row.wholes(span)?),
            launch: shape.map(|[gx, gy, gz, bx, by, bz, plain, accumulating, shared]| {
                launch(
                    [gx, gy, gz],
                    [bx, by, bz],
                    plain.saturating_add(accumulating),
                    shared,
                )
            }),
        };
        kernels.add(&row.text(name), dispatch)
    })?;
    Ok(kernels)
}

/// There is a row for each dispatch and counter.
fn counters(table: &Table) -> Result<Kernels, String> {
    let (name, id) = (table.column("Kernel_Name")?, table.column("Dispatch_Id")?);
    let (counter, value) = (
        table.column("Counter_Name")?,
        table.column("Counter_Value")?,
    );
    let (span, agent_id, pid) = (
        table.columns(SPAN),
        table.find("Agent_Id"),
        table.find("Process_Id"),
    );
    let (mut kernels, mut seen) = (Kernels::default(), HashMap::<_, HashSet<_>>::new());
    table.each_row(|row| {
        let (name, counter) = (row.text(name), row.text(counter));
        let pid = pid.map(|it| row.whole(it)).transpose()?;
        let read = seen.entry((pid, row.whole(id)?)).or_default();
        if read.is_empty() {
            let dispatch = Dispatch {
                agent: agent_id.and_then(|it| agent(row, it)),
                span: span.map(|it| row.wholes(it)).transpose()?,
                launch: None,
            };
            kernels.add(&name, dispatch)?;
        }
        if !read.insert(counter.clone()) {
            return Err(format!("the dispatch has {counter} a second time"));
        }
        kernels
            .named(&name)
            .count(&counter, row.number(value)?, true)
    })?;
    Ok(kernels)
}

fn add_agents(table: &Table, process: &mut Process) -> Result<(), String> {
    let (kind, product, name) = (
        table.column("Agent_Type")?,
        table.column("Product_Name")?,
        table.column("Name")?,
    );
    let numbers = [table.column("Logical_Node_Id")?, table.column("Cu_Count")?];
    table.each_row(|row| {
        if row.text(kind) == "GPU" {
            let [id, units] = row.wholes(numbers)?;
            process
                .agents
                .push((id, gpu(&row.text(product), &row.text(name), units)));
        }
        Ok(())
    })
}

/// Those of the first GPU: the file has a row for each.
fn of_roofs(table: &Table) -> Result<Vec<Roof>, String> {
    let mut rows = Vec::new();
    table.each_row(|row| {
        let mut roofs = Vec::new();
        for (column, name, kind) in ROOF_COLUMNS {
            let value = table.find(column).map(|it| row.number(it)).transpose()?;
            roofs.extend(value.map(|value| Roof {
                method: format!("rocprof-compute's {column}, on the node's first GPU"),
                ..Roof::new(name, Device::Gpu, kind, value * 1e9, "")
            }));
        }
        roofs.retain(Roof::is_sound);
        rows.push(roofs);
        Ok(())
    })?;
    rows.into_iter()
        .next()
        .ok_or_else(|| "it holds no row".into())
}
