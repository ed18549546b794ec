//! What rocprofv3 recorded of one process, summed by kernel.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use kroof_core::profile::{Gpu, GpuDetails, Launch, Metric};
use kroof_core::statistics::Statistics;

/// The hardware blocks, whose counters add up over dispatches. Most derived metrics are ratios.
const BLOCKS: [&str; 12] = [
    "CPC", "CPF", "GL2C", "GRBM", "SPI", "SQ", "SQC", "TA", "TCA", "TCC", "TCP", "TD",
];
/// No kernel runs for a year.
const LONGEST_NANOSECONDS: u64 = 1 << 55;

#[derive(Default)]
pub(super) struct Process {
    pub files: Vec<PathBuf>,
    pub command: Vec<String>,
    /// The node's GPUs, each with the id that dispatches name it by.
    pub agents: Vec<(u64, Gpu)>,
    pub traced: Option<Kernels>,
    pub counted: Option<Kernels>,
}

impl Process {
    /// Adds another file. The CSV and the JSON of one process say the same.
    pub fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        self.command = std::mem::take(&mut self.command).max(other.command);
        self.agents.extend(other.agents);
        self.traced = self.traced.take().or(other.traced);
        self.counted = self.counted.take().or(other.counted);
    }

    pub fn has_kernels(&self) -> bool {
        self.traced.is_some() || self.counted.is_some()
    }

    /// Its kernels, if every dispatch has a time.
    pub fn timed(&self) -> Option<&Kernels> {
        let is_timed =
            |all: &&Kernels| all.iter().all(|(_, it)| it.nanoseconds.count() == it.calls);
        self.traced.iter().chain(&self.counted).find(is_timed)
    }

    pub fn counter_names(&self) -> BTreeSet<&String> {
        let kernels = self.counted.iter().flat_map(Kernels::iter);
        kernels.flat_map(|(_, it)| it.counters.keys()).collect()
    }

    /// The model of GPU that it used, if that is clear.
    pub fn gpu(&self) -> Option<Gpu> {
        let kernels = self.traced.iter().chain(&self.counted);
        let used: BTreeSet<u64> = kernels.flat_map(|it| it.agents.iter().copied()).collect();
        let one_model = |gpus: Vec<&Gpu>| {
            gpus.first()
                .copied()
                .filter(|&first| gpus.iter().all(|&it| it == first))
                .cloned()
        };
        let of_used = self.agents.iter().filter(|it| used.contains(&it.0));
        one_model(self.agents.iter().map(|it| &it.1).collect())
            .or_else(|| one_model(of_used.map(|it| &it.1).collect()))
    }
}

/// A GPU, from its agent's `Product_Name`, `Name` (such as `gfx90a`) and `Cu_Count`.
pub(super) fn gpu(product: &str, architecture: &str, compute_units: u64) -> Gpu {
    Gpu {
        model: if product.is_empty() {
            architecture
        } else {
            product
        }
        .into(),
        compute_capability: architecture.into(),
        multiprocessors: compute_units as u32,
        ..Gpu::default()
    }
}

/// One launch of a kernel.
#[derive(Default)]
pub(super) struct Dispatch {
    /// The id of its GPU.
    pub agent: Option<u64>,
    /// Its start and end, in nanoseconds.
    pub span: Option<[u64; 2]>,
    pub launch: Option<Launch>,
}

/// A launch from the sizes in a trace, whose grid is in threads.
pub(super) fn launch(grid: [u64; 3], block: [u64; 3], registers: u64, shared_bytes: u64) -> Launch {
    Launch {
        grid: [0, 1, 2].map(|axis| grid[axis].div_ceil(block[axis].max(1)) as u32),
        block: block.map(|it| it as u32),
        registers: registers as u32,
        shared_bytes: shared_bytes as u32,
        seconds: 0.0,
    }
}

/// By name, in order of first appearance.
#[derive(Default)]
pub(super) struct Kernels {
    all: Vec<(String, Kernel)>,
    places: HashMap<String, usize>,
    agents: BTreeSet<u64>,
}

impl Kernels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Kernel)> {
        self.all.iter().map(|(name, kernel)| (&**name, kernel))
    }

    pub fn get(&self, name: &str) -> Option<&Kernel> {
        Some(&self.all[*self.places.get(name)?].1)
    }

    pub fn named(&mut self, name: &str) -> &mut Kernel {
        let place = self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.all.len());
            self.all.push((name.into(), Kernel::default()));
            self.all.len() - 1
        });
        &mut self.all[place].1
    }

    pub fn add(&mut self, name: &str, dispatch: Dispatch) -> Result<(), String> {
        self.agents.extend(dispatch.agent);
        let kernel = self.named(name);
        kernel.calls += 1;
        // Early releases leave the timestamps of counted dispatches at 0.
        let Some([start, end]) = dispatch.span.filter(|it| *it != [0, 0]) else {
            return Ok(());
        };
        let fits = |it: &u64| it.saturating_add(kernel.nanoseconds.sum()) < LONGEST_NANOSECONDS;
        let nanoseconds = end.checked_sub(start).filter(fits);
        let nanoseconds =
            nanoseconds.ok_or(format!("a dispatch cannot run from {start} to {end}"))?;
        kernel.nanoseconds.add(nanoseconds);
        let seconds = nanoseconds as f64 * 1e-9;
        kernel.shapes.absorb(&GpuDetails {
            launch: dispatch.launch.map(|it| Launch { seconds, ..it }),
            ..GpuDetails::default()
        });
        Ok(())
    }

    pub fn unless_empty(self) -> Option<Self> {
        (!self.all.is_empty()).then_some(self)
    }
}

#[derive(Default)]
pub(super) struct Kernel {
    pub calls: u64,
    pub nanoseconds: Statistics,
    pub shapes: GpuDetails,
    /// Each counter's sum, and the dispatches in it.
    counters: BTreeMap<String, (f64, u64)>,
}

impl Kernel {
    /// Adds a counter's `value`. One that comes for each of its instances `is_first` only once a dispatch.
    pub fn count(&mut self, counter: &str, value: f64, is_first: bool) -> Result<(), String> {
        if !value.is_finite() || value < 0.0 && is_sum(counter) {
            return Err(format!("{value} is no possible {counter}"));
        }
        let (sum, dispatches) = self.counters.entry(counter.into()).or_default();
        *sum += value;
        *dispatches += u64::from(is_first);
        Ok(())
    }

    /// Its counters, for a kernel that was timed over so many `calls`.
    pub fn counters(&self, calls: u64) -> impl Iterator<Item = (String, Metric)> {
        self.counters.iter().map(move |(name, &(sum, counted))| {
            let mut metric = Metric {
                mean: Some(sum / counted as f64),
                measured_calls: (counted < calls).then_some(counted),
                ..Metric::default()
            };
            if !is_sum(name) {
                metric.reason = Some("this is the mean of the dispatches, since it may be a ratio".into());
            } else if counted == calls {
                metric.total = Some(sum);
            } else {
                metric.total = Some(sum * calls as f64 / counted as f64);
                metric.mark_estimate("it was read on other dispatches than were timed, and is scaled by their number");
            }
            (name.clone(), metric)
        })
    }
}

fn is_sum(counter: &str) -> bool {
    let stem = counter.strip_suffix("_sum").unwrap_or(counter);
    let is_of_block = stem
        .split_once('_')
        .is_some_and(|it| BLOCKS.contains(&it.0));
    is_of_block && !stem.contains(char::is_lowercase)
        || ["FETCH_SIZE", "WRITE_SIZE"].contains(&counter)
}
