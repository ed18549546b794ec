//! A component's values, in kroof's names and units.

use std::collections::BTreeMap;

use kroof_core::profile::{
    CPU_TIME, Device, GPU_TIME, Metric, Node, Precision, Source, WALL_TIME, Work,
};
use serde_json::Value;

use crate::import::draft::{deviation, summed};

/// The units of `unit_repr`, in seconds, bytes or counts.
type Units = &'static [(&'static str, f64)];
const TIME: Units = &[
    ("nsec", 1e-9),
    ("usec", 1e-6),
    ("msec", 1e-3),
    ("csec", 1e-2),
    ("dsec", 1e-1),
    ("sec", 1.0),
    ("min", 60.0),
    ("hr", 3600.0),
];
const MEMORY: Units = &[
    ("b", 1.0),
    ("kb", 1e3),
    ("mb", 1e6),
    ("gb", 1e9),
    ("tb", 1e12),
    ("kib", 1024.0),
    ("mib", 1_048_576.0),
    ("gib", 1_073_741_824.0),
];
const COUNT: Units = &[("", 1.0)];

/// The components with one value, and its metric. The first unit is the one that they count in.
const SCALARS: [(&str, &str, Units); 11] = [
    ("wall_clock", WALL_TIME, TIME),
    ("cpu_clock", CPU_TIME, TIME),
    ("user_clock", "user_time", TIME),
    ("sys_clock", "system_time", TIME),
    ("system_clock", "system_time", TIME),
    ("cupti_activity", GPU_TIME, TIME),
    ("peak_rss", "peak_rss_rise_bytes", MEMORY),
    ("num_minor_page_faults", "minor_page_faults", COUNT),
    ("num_major_page_faults", "major_page_faults", COUNT),
    (
        "voluntary_context_switch",
        "voluntary_context_switches",
        COUNT,
    ),
    (
        "priority_context_switch",
        "involuntary_context_switches",
        COUNT,
    ),
];
/// The GPU's counters that add up over calls; the others are ratios.
const GPU_SUMS: [&str; 7] = [
    "flop_count_",
    "global_load",
    "global_store",
    "inst_executed",
    "inst_fp_",
    "inst_integer",
    "ldst_executed",
];
/// timemory's names for the counts of FLOPs.
const FLOPS: [(&str, Device, Precision); 5] = [
    ("DP_operations", Device::Cpu, Precision::Fp64),
    ("SP_operations", Device::Cpu, Precision::Fp32),
    ("flop_count_dp", Device::Gpu, Precision::Fp64),
    ("flop_count_sp", Device::Gpu, Precision::Fp32),
    ("flop_count_hp", Device::Gpu, Precision::Fp16),
];
const ONE_THREAD: &str = "timemory counts only the thread that launches a kernel";

pub(super) struct Reader<'a> {
    key: &'a str,
    body: &'a Value,
    /// Which of a roofline's two runs the entries say that they are of.
    mode: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(key: &'a str, body: &'a Value) -> Self {
        Self {
            key,
            body,
            mode: None,
        }
    }

    pub fn name(&self) -> String {
        match &self.mode {
            Some(mode) => format!("{} ({mode})", self.key),
            None => self.key.into(),
        }
    }

    /// Those of a row with an `entry` and `stats`; none for a component that is not imported.
    pub fn metrics(&mut self, row: &Value, calls: u64) -> Result<BTreeMap<String, Metric>, String> {
        let (entry, mut metrics) = (&row["entry"], BTreeMap::new());
        self.mode = entry["mode"].as_str().map(String::from);
        let is_of_cpu = ["papi", "cpu_roofline"]
            .iter()
            .any(|it| self.key.starts_with(it));
        if let Some(&(_, name, units)) = SCALARS.iter().find(|it| it.0 == self.key) {
            let total = self.total(&entry["accum"], &entry["repr_data"], units)?;
            metrics.insert(name.into(), with_stats(total, calls, row));
        } else if is_of_cpu || self.key.starts_with("gpu_roofline") || self.key == "cupti_counters"
        {
            // What a CPU's roofline shows is not kept up as calls are added; its `accum` is.
            let sums = &entry["accum"];
            for (place, (name, shown)) in self.counters(entry)?.into_iter().enumerate() {
                let metric = |total| summed(total, calls);
                if name == "Runtime" {
                    metrics.insert(
                        WALL_TIME.into(),
                        metric(self.total(&sums["second"], shown, TIME)?),
                    );
                } else if name == "runtime" {
                    metrics.insert(GPU_TIME.into(), metric(self.total(&sums[0], shown, TIME)?));
                } else if is_of_cpu || GPU_SUMS.iter().any(|it| name.starts_with(it)) {
                    let total = sums["first"][place].as_f64().or(shown.as_f64());
                    let mut metric = metric(total.ok_or(format!("damaged: {name} is no number"))?);
                    metric.reason = is_of_cpu.then(|| ONE_THREAD.into());
                    metrics.insert(name.into(), metric);
                }
            }
        }
        // The GPU's clock also runs for the host's kernels.
        metrics.retain(|name, metric| name != GPU_TIME || metric.total != Some(0.0));
        Ok(metrics)
    }

    /// The `raw` sum comes first: after `TIMEMORY_TIMING_UNITS`, what is `shown` is not in the stated unit.
    fn total(&self, raw: &Value, shown: &Value, units: Units) -> Result<f64, String> {
        if let Some(raw) = raw.as_f64().filter(|it| *it != 0.0 && it.fract() == 0.0) {
            return Ok(raw * units[0].1);
        }
        let stated = &self.body["unit_repr"];
        let stated = stated.as_array().and_then(|it| it.last()).unwrap_or(stated);
        let stated = stated.as_str().unwrap_or_default();
        let unit = units.iter().find(|it| it.0.eq_ignore_ascii_case(stated));
        match (shown.as_f64(), unit) {
            (None, _) => Err("damaged: \"repr_data\" is missing or is no number".into()),
            (Some(0.0), _) => Ok(0.0),
            (Some(shown), Some(unit)) => Ok(shown * unit.1),
            (Some(_), None) => Err(format!("the unit {stated:?} is not known")),
        }
    }

    /// Each counter's name and shown value, in timemory's order.
    fn counters<'b>(&'b self, entry: &'b Value) -> Result<Vec<(&'b str, &'b Value)>, String> {
        let (names, shown) = (
            entry.get("labels").unwrap_or(&self.body["type"]),
            &entry["repr_data"],
        );
        let named = |(place, name): (usize, &'b Value)| {
            let name = name.as_str()?;
            Some((name, shown.get(name).or(shown.get(place))?))
        };
        let counters = names
            .as_array()
            .and_then(|it| it.iter().enumerate().map(named).collect());
        // A placeholder has no values.
        let counters = counters.or((entry["laps"] == 0).then(Vec::new));
        counters.ok_or_else(|| "damaged: the counters and their names do not match".into())
    }
}

/// Statistics are kept only by some builds, and are used only if they are those of these calls.
fn with_stats(total: f64, calls: u64, row: &Value) -> Metric {
    let stats = ["count", "sum", "min", "max", "sqr"].map(|key| row["stats"][key].as_f64());
    let shown = row["entry"]["repr_data"].as_f64().unwrap_or_default();
    let mut metric = summed(total, calls);
    if let [Some(count), Some(sum), min, max, squares] = stats
        && count == calls as f64
        && (sum / shown - 1.0).abs() < 1e-4
    {
        let stddev = squares.map(|squares| deviation(sum, squares, calls));
        [metric.min, metric.max, metric.stddev] =
            [min, max, stddev].map(|it| Some(it? * total / sum));
    }
    metric
}

/// Gives a node its self values, and a kernel the work that was counted.
pub(super) fn derive(node: &mut Node) {
    for (name, metric) in &mut node.metrics {
        let inside: f64 = node.children.iter().filter_map(|it| it.total(name)).sum();
        metric.exclusive = metric.total.map(|total| (total - inside).max(0.0));
    }
    let counted = FLOPS.iter().filter(|it| node.metrics.contains_key(it.0));
    let device = match node.metrics.contains_key(GPU_TIME) {
        true => Device::Gpu,
        false => Device::Cpu,
    };
    let counted = Vec::from_iter(counted.filter(|it| it.1 == device));
    if counted.is_empty() || !node.kind.is_kernel() {
        return;
    }
    let no_bytes =
        "timemory counts loads and stores, not bytes, and only the precisions that were chosen";
    let (source, incomplete) = match device {
        Device::Cpu => (
            Source::Papi,
            format!("{no_bytes}, on the launching thread alone"),
        ),
        _ => (Source::Cupti, no_bytes.into()),
    };
    node.work = Some(Box::new(Work {
        device: Some(device),
        source: Some(source),
        counted_calls: node.calls,
        flops: Some(counted.iter().map(|it| node.own(it.0)).sum()),
        flops_by_precision: counted.iter().map(|it| (it.2, node.own(it.0))).collect(),
        estimate: counted.iter().any(|it| node.metrics[it.0].estimate),
        incomplete: Some(incomplete),
        ..Work::default()
    }));
}
