//! timemory's component names and presets, and what each asks of kroof.

/// What one of timemory's names asks for.
#[derive(Debug, Default)]
pub(super) struct Meaning {
    /// kroof's components, between spaces, as in the two lists below.
    pub components: &'static str,
    pub papi_events: String,
    pub cupti_metrics: &'static str,
}

/// Names, and kroof's components for any of them.
const ALIASES: &[(&str, &str)] = &[
    (
        "real_clock virtual_clock monotonic_clock monotonic_raw_clock trip_count none",
        "wall_clock",
    ),
    ("process_cpu_clock", "cpu_clock"),
    ("sys_clock kernel_mode_time", "system_clock"),
    ("user_mode_time", "user_clock"),
    ("cpu_util process_cpu_util timers", "cpu_clock cpu_util"),
    ("timers_memory", "cpu_clock cpu_util memory rss"),
    ("peak_rss page_rss current_peak_rss", "memory rss"),
    ("num_minor_page_faults num_major_page_faults", "memory"),
    (
        "voluntary_context_switch priority_context_switch context_switch",
        "memory",
    ),
    ("papi_vector papi_array papi_array_t", "papi"),
    ("cuda_event cuda_activity", "cupti_activity"),
    ("cupti_counters cuda_hw_counters", "cupti_metrics"),
];

/// kroof counts every precision at once, so all of these endings mean the same.
const ROOFLINE_ENDINGS: &str = "_flops _dp_flops _dp _double _sp_flops _sp _single";
const GPU_ROOFLINE_ENDINGS: &str = "_hp_flops _hp _half";

/// Presets, and their PAPI events without the `PAPI_`.
const PAPI_PRESETS: &[(&str, &str)] = &[
    ("cpu_flops", "DP_OPS SP_OPS"),
    ("cpu_instructions", "TOT_INS LD_INS SR_INS"),
    ("cpu_cache_misses", "L1_TCM L2_TCM L3_TCM"),
    (
        "cpu_branching",
        "BR_INS BR_MSP BR_PRC BR_CN BR_UCN BR_TKN BR_NTK",
    ),
    ("cpu_tlb", "TLB_DM TLB_IM TLB_TL TLB_SD"),
    ("cpu_stalls", "RES_STL FP_STAL MEM_SCY MEM_RCY MEM_WCY"),
    ("cpu_l1_misses", "L1_TCM L1_DCM L1_ICM L1_LDM L1_STM"),
    ("cpu_l2_misses", "L2_TCM L2_DCM L2_ICM L2_LDM L2_STM"),
    ("cpu_l3_misses", "L3_TCM L3_DCM L3_ICM L3_LDM L3_STM"),
    ("cpu_l1_total", "L1_TCA L1_TCH L1_TCM L1_TCR L1_TCW"),
    ("cpu_l2_total", "L2_TCA L2_TCH L2_TCM L2_TCR L2_TCW"),
    ("cpu_l3_total", "L3_TCA L3_TCH L3_TCM L3_TCR L3_TCW"),
];

/// Presets, and those of their legacy metrics that today's GPUs can give.
const CUPTI_PRESETS: &[(&str, &str)] = &[
    (
        "gpu_efficiency",
        "branch_efficiency warp_execution_efficiency warp_nonpred_execution_efficiency gld_efficiency \
         gst_efficiency shared_efficiency sm_efficiency flop_hp_efficiency flop_sp_efficiency flop_dp_efficiency",
    ),
    (
        "gpu_double_flops",
        "flop_count_dp flop_count_dp_add flop_count_dp_mul flop_count_dp_fma flop_dp_efficiency",
    ),
    (
        "gpu_single_flops",
        "flop_count_sp flop_count_sp_add flop_count_sp_mul flop_count_sp_fma flop_sp_efficiency",
    ),
    (
        "gpu_half_flops",
        "flop_count_hp flop_count_hp_add flop_count_hp_mul flop_count_hp_fma flop_hp_efficiency",
    ),
    (
        "gpu_instructions",
        "inst_issued inst_executed thread_inst_executed inst_integer inst_fp_16 inst_fp_32 inst_fp_64",
    ),
    (
        "gpu_cache_misses",
        "tex_cache_hit_rate l2_tex_hit_rate dram_read_bytes dram_write_bytes",
    ),
    ("gpu_branching", "branch_efficiency"),
    (
        "gpu_l2_total",
        "l2_read_transactions l2_write_transactions l2_atomic_transactions",
    ),
    ("gpu_ipc", "ipc issued_ipc"),
    (
        "gpu_warps",
        "warps_launched inst_per_warp eligible_warps_per_cycle warp_execution_efficiency warp_nonpred_execution_efficiency",
    ),
    (
        "gpu_stalls",
        "stall_inst_fetch stall_exec_dependency stall_memory_dependency stall_texture stall_sync stall_other \
         stall_constant_memory_dependency stall_pipe_busy stall_memory_throttle stall_not_selected",
    ),
];

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// What `name`, in lower case, asks for; none if it is not timemory's or means the same in kroof.
pub(super) fn meaning(name: &str) -> Option<Meaning> {
    let find = |table: &[(&str, &'static str)], name| {
        table.iter().find(|row| lists(row.0, name)).map(|row| row.1)
    };
    let only = |components| {
        Some(Meaning {
            components,
            ..Meaning::default()
        })
    };
    for (roofline, more_endings) in [
        ("cpu_roofline", ROOFLINE_ENDINGS),
        ("gpu_roofline", GPU_ROOFLINE_ENDINGS),
    ] {
        if name
            .strip_prefix(roofline)
            .is_some_and(|ending| lists(ROOFLINE_ENDINGS, ending) || lists(more_endings, ending))
        {
            return only(roofline);
        }
    }
    let preset = name.trim_end_matches("_wall_rate");
    if let Some(events) = find(PAPI_PRESETS, preset) {
        let papi_events = events
            .split(' ')
            .map(|event| format!("PAPI_{event} "))
            .collect();
        // Many CPUs have no PAPI preset for FLOPs; the roofline counts them on all.
        let components = if preset == "cpu_flops" {
            "papi cpu_roofline"
        } else {
            "papi"
        };
        return Some(Meaning {
            components,
            papi_events,
            ..Meaning::default()
        });
    }
    if let Some(cupti_metrics) = find(CUPTI_PRESETS, name) {
        return Some(Meaning {
            components: "cupti_metrics",
            cupti_metrics,
            ..Meaning::default()
        });
    }
    only(find(ALIASES, name)?)
}
