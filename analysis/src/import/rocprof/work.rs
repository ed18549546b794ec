//! FLOPs and bytes from the counters of AMD's Instinct GPUs, by the formulas of rocprof-compute.

use kroof_core::profile::{Device, Level, Node, Precision, Source, Work};

pub(super) const REMEDY: &str = "run rocprofv3 with --pmc and the counters that docs/import.md lists, and import those files too";
const LANES: f64 = 64.0;
/// The matrix counters count in units of so many operations.
const MATRIX_UNIT: f64 = 512.0;
const VECTOR_OPERATIONS: [(&str, f64); 4] =
    [("ADD", 1.0), ("MUL", 1.0), ("FMA", 2.0), ("TRANS", 1.0)];
const VECTOR: [(&str, &str); 3] = [("F64", "fp64"), ("F32", "fp32"), ("F16", "fp16")];
const MATRIX: [(&str, &str); 4] = [
    ("F64", "fp64_tensor"),
    ("F32", "fp32_tensor"),
    ("F16", "fp16_tensor"),
    ("BF16", "bf16_tensor"),
];

#[derive(Clone, Copy, PartialEq)]
enum Series {
    Mi200,
    Mi300,
    Other,
}

/// The work of a `node` with counters as its metrics. Its `architecture`, such as `gfx90a`, may be empty.
pub(super) fn of(node: &Node, architecture: &str) -> Option<Work> {
    let mut counters = Counters {
        node,
        work: Work::default(),
    };
    let series = match architecture {
        "gfx90a" => Series::Mi200,
        "gfx940" | "gfx941" | "gfx942" => Series::Mi300,
        "" if node.metrics.contains_key("TCC_EA_RDREQ_sum") => Series::Mi200,
        "" if node.metrics.contains_key("TCC_BUBBLE_sum") => {
            counters.work.mark_estimate("without agent_info.csv, the GPU is taken for an MI300 by the names of its counters");
            Series::Mi300
        }
        _ => Series::Other,
    };
    counters.work.counted_calls = node.calls;
    let absent = counters.add_flops();
    let levels = [
        (Level::Dram, counters.dram_bytes(series)),
        (Level::L2, counters.l2_bytes(series)),
        (Level::L1, counters.l1_bytes(series)),
    ];
    let mut work = counters.work;
    work.bytes = levels
        .into_iter()
        .filter_map(|(level, bytes)| Some((level, bytes?)))
        .collect();
    if work.flops.is_none() && work.bytes.is_empty() {
        return None;
    }
    if work.flops > Some(0.0) {
        work.mark_estimate("AMD's counters count all 64 lanes of a wavefront, also idle ones, so its FLOPs are an upper bound");
    }
    work.incomplete = match &absent[..] {
        [] if work.bytes.is_empty() => {
            Some("the files hold no counters from which this GPU's traffic follows".into())
        }
        [] => None,
        _ if work.flops.is_none() => Some("the files hold no counters of FLOPs".into()),
        [only] => Some(format!("the files lack {only}")),
        [first, others @ ..] => Some(format!(
            "the files lack {first} and {} more counters of FLOPs",
            others.len()
        )),
    }
    .map(|reason: String| format!("{reason}; {REMEDY}"));
    (work.device, work.source) = (Some(Device::Gpu), Some(Source::Rocprof));
    Some(work)
}

struct Counters<'a> {
    node: &'a Node,
    work: Work,
}

impl Counters<'_> {
    /// The sum of these counters, each times its weight, if all were read.
    fn sum(&mut self, terms: &[(&str, f64)]) -> Option<f64> {
        let sum = terms
            .iter()
            .map(|(name, weight)| Some(self.node.total(name)? * weight));
        let sum = sum.sum::<Option<f64>>()?;
        for metric in terms.iter().map(|it| &self.node.metrics[it.0]) {
            let counted = metric.measured_calls.unwrap_or(u64::MAX);
            self.work.counted_calls = self.work.counted_calls.min(counted);
            if metric.estimate {
                self.work
                    .mark_estimate("its counts are scaled to the dispatches that were timed");
            }
        }
        // Counters from different passes need not agree.
        Some(sum).filter(|&sum| sum >= 0.0)
    }

    /// Returns the counters that are absent.
    fn add_flops(&mut self) -> Vec<String> {
        let vector = VECTOR.into_iter().flat_map(|(suffix, precision)| {
            VECTOR_OPERATIONS.map(|(operation, flops)| {
                (
                    format!("SQ_INSTS_VALU_{operation}_{suffix}"),
                    precision,
                    LANES * flops,
                )
            })
        });
        let matrix = MATRIX.map(|(suffix, precision)| {
            (
                format!("SQ_INSTS_VALU_MFMA_MOPS_{suffix}"),
                precision,
                MATRIX_UNIT,
            )
        });
        let mut absent = Vec::new();
        for (name, precision, weight) in vector.chain(matrix) {
            let Some(flops) = self.sum(&[(&name, weight)]) else {
                absent.push(name);
                continue;
            };
            *self.work.flops.get_or_insert(0.0) += flops;
            if flops > 0.0 {
                *self
                    .work
                    .flops_by_precision
                    .entry(Precision::from(precision))
                    .or_default() += flops;
            }
        }
        absent
    }

    /// A read request is for 64 bytes and a write request for 32, but for those that a counter of their own has.
    fn dram_bytes(&mut self, series: Series) -> Option<f64> {
        let unit = if series == Series::Mi200 {
            "TCC_EA"
        } else {
            "TCC_EA0"
        };
        let [reads, short_reads, long_reads, writes, long_writes] =
            ["RDREQ", "RDREQ_32B", "RDREQ_128B", "WRREQ", "WRREQ_64B"]
                .map(|it| format!("{unit}_{it}_sum"));
        let mut terms = vec![
            (&*reads, 64.0),
            (&short_reads, -32.0),
            (&writes, 32.0),
            (&long_writes, 32.0),
        ];
        terms.extend(match series {
            Series::Mi200 => None,
            Series::Mi300 => Some(("TCC_BUBBLE_sum", 64.0)),
            // From the MI350 on, TCC_BUBBLE no longer counts the reads of 128 bytes.
            Series::Other => Some((&*long_reads, 64.0)),
        });
        (self.sum(&terms)).or_else(|| self.sum(&[("FETCH_SIZE", 1024.0), ("WRITE_SIZE", 1024.0)]))
    }

    fn l2_bytes(&mut self, series: Series) -> Option<f64> {
        let read = match series {
            Series::Mi200 => 64.0,
            Series::Mi300 => 128.0,
            Series::Other => return None,
        };
        self.sum(&[
            ("TCP_TCC_READ_REQ_sum", read),
            ("TCP_TCC_WRITE_REQ_sum", 64.0),
            ("TCP_TCC_ATOMIC_WITH_RET_REQ_sum", 64.0),
            ("TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum", 64.0),
        ])
    }

    fn l1_bytes(&mut self, series: Series) -> Option<f64> {
        (series == Series::Mi200).then(|| self.sum(&[("TCP_TOTAL_CACHE_ACCESSES_sum", 64.0)]))?
    }
}
