"""Checks that the numbers are right."""

import csv
from collections import Counter

from .bench import NCU, Bench, Run, walk

EFFICIENCIES = (
    "branch warp_execution warp_nonpred_execution gld gst shared sm flop_hp flop_sp flop_dp"
)
DFMA = "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"


def check_known_work(bench: Bench, run: Run, repeats: int) -> None:
    """Compares a roofline run of known_work with what its source implies, and with a plain run."""
    for label, precision, flops, dram_bytes in run.lines("expect"):
        work = run.node(label)["work"]
        # The compiler loads one constant a thread with a half-precision FMA.
        tolerance = 1e-3 if precision == "fp16" else 0
        bench.near(f"{label}: FLOPs", work["flops"], repeats * float(flops), tolerance)
        bench.check(
            f"{label}: all are {precision}", work["flops_by_precision"][precision] == work["flops"]
        )
        if float(dram_bytes):
            bench.near(
                f"{label}: DRAM bytes", work["bytes"]["DRAM"], repeats * float(dram_bytes), 0.03
            )
    scan = run.node("scan")["work"]["bytes"]["DRAM"]
    bench.near(
        "the scan is counted whole: DRAM bytes", scan, repeats * run.number("scan_bytes"), 0.03
    )
    plain = bench.plain(f"known_work --repeats {repeats}")
    bench.check(
        "results are bit-identical, b += 1 included", run.lines("hash") == plain.lines("hash") != []
    )
    bench.check("no record is lost", run.profile["gpu"]["dropped_records"] == 0)


def roofline(bench: Bench) -> None:
    """`kroof roofline` gives the analytic counts"""
    run = bench.roofline("known_work --repeats 20")
    check_known_work(bench, run, 20)
    plot = run.read("roofline.json")
    points = {point["label"]: point for point in plot["points"]}
    devices = [points["triad"]["device"], points["on_host"]["device"]]
    roofs = {roof["device"] for roof in plot["roofs"]}
    bench.check(
        "host and device kernels get their own roofs",
        devices == ["gpu", "cpu"] and roofs == {*devices},
    )
    for label, roof in (
        ("triad", "DRAM"),
        ("thrice", "fp64"),
        ("single", "fp32"),
        ("tensor", "fp64_tensor"),
    ):
        limit, share = points[label]["limited_by"], points[label]["fraction_of_roof"]
        bench.check(
            f"{label} is limited by {roof}",
            limit == roof and share < 1.02,
            f"{share:.0%} of {limit}",
        )

    filtered = bench.profiled(
        "known_work --repeats 20", KROOF_COMPONENTS="roofline", KROOF_ROOFLINE_FILTER="^triad$"
    )
    bench.check(
        "a filter leaves other kernels uncounted", filtered.node("once")["work"]["flops"] is None
    )
    before, after = run.node("triad")["work"], filtered.node("triad")["work"]
    bench.near(
        "and does not move the rest: FLOP/s",
        after["flops"] / after["seconds"],
        before["flops"] / before["seconds"],
        0.02,
    )
    bench.near("and DRAM bytes", after["bytes"]["DRAM"], before["bytes"]["DRAM"], 0.01)


def full_gpu(bench: Bench) -> None:
    """the same with 60 GiB allocated, where the passes go on different launches"""
    run = bench.profiled("known_work --repeats 6 --ballast 57", KROOF_COMPONENTS="roofline")
    check_known_work(bench, run, 6)
    notes = run.component("gpu_roofline").get("notes", [])
    bench.check("the profile says so", any("different launches" in note for note in notes), notes)
    bench.check("a kernel that runs once keeps its time", run.total("fill", "gpu_time") > 0)


def examples(bench: Bench) -> None:
    """`kroof roofline --exact` on the examples"""
    line = (
        "kernels triad 100000000 2 stencil 10000 2 dgemm_naive 512 2 dgemm_blocked 512 2 spmv 64 2"
    )
    run = bench.roofline(line, "--exact")
    points = {point["label"]: point for point in run.read("roofline.json")["points"]}
    for label in ("triad", "stencil", "dgemm_naive", "dgemm_blocked", "spmv"):
        printed = dict(word.split("=") for words in run.lines(label) for word in words)
        bench.near(f"{label}: FLOPs", points[label]["flops"], float(printed["flops"]), 0)
        bench.check(
            f"{label}: every launch is counted",
            points[label]["counted_calls"] == points[label]["calls"],
        )
    # A GPU does not read what it overwrites.
    bench.near("triad: DRAM bytes", points["triad"]["bytes"]["DRAM"], 2 * 24 * 1e8, 0.03)
    bench.near("stencil: DRAM bytes", points["stencil"]["bytes"]["DRAM"], 2 * 16 * 1e8, 0.03)
    sums = [
        {word for word in each.stdout.split() if "checksum" in word}
        for each in (run, bench.plain(line))
    ]
    bench.check("results are bit-identical", sums[0] and sums[0] == sums[1])


def times(bench: Bench) -> None:
    """kernel times agree with Nsight Compute's"""
    line = "known_work --repeats 2"
    flags = [
        "--csv",
        "--print-units",
        "base",
        "--print-kernel-base",
        "mangled",
        "--metrics",
        "gpu__time_duration.sum",
    ]
    table = [
        row
        for row in bench.run([*NCU, *flags, *bench.program(line)]).stdout.splitlines()
        if row.startswith('"')
    ]
    theirs: dict[str, list[float]] = {}
    for row in csv.DictReader(table):
        theirs.setdefault(row["Kernel Name"], []).append(
            1e-9 * float(row["Metric Value"].replace(",", ""))
        )
    run = bench.profiled(line, KROOF_GPU_KERNELS="on")
    bench.check("no kernel is fenced", run.profile["metadata"]["timing"]["cuda"] == "device")
    # These two are one GPU kernel, launched in turn.
    turns = {"once": slice(0, None, 2), "thrice": slice(1, None, 2)}
    for label in (
        "triad",
        "in_place",
        "copy",
        "scan",
        "once",
        "thrice",
        "single",
        "half",
        "tensor",
    ):
        names = [
            child["label"] for child in run.node(label)["children"] if child["kind"] == "gpu_kernel"
        ]
        expected = sum(sum(theirs[name][turns.get(label, slice(None))]) for name in names)
        bench.near(f"{label}: seconds", run.total(label, "gpu_time"), expected, 0.03)
    copy = next(node for node in walk(run.profile["tree"]) if node["kind"] == "deep_copy")
    traffic = copy["gpu"]["copies"]["device_to_host"]
    bench.check(
        "a copy has its bytes",
        traffic["bytes"] == 2 * 8 * 2**21,
        f"{traffic['bytes'] / traffic['seconds'] / 1e9:.1f} GB/s",
    )


def metrics(bench: Bench) -> None:
    """metrics are per kernel, and legacy names map"""
    line = "known_work --repeats 3"
    run = bench.profiled(
        line, KROOF_CUPTI_METRICS=f"{DFMA},gld_efficiency,no_such_metric", KROOF_CUPTI_EXACT="on"
    )
    unit = 3 * next(float(words[2]) for words in run.lines("expect") if words[0] == "once") / 2
    shares = [run.total(label, DFMA) / unit for label in ("once", "thrice", "both")]
    bench.check("1x and 3x work, and their region, read 1, 3 and 4", shares == [1, 3, 4], shares)
    ratio = run.node("triad")["metrics"]["gld_efficiency"]
    bench.check(
        "a legacy ratio has a mean and no total",
        ratio["mean"] == 100 and ratio["total"] is None,
        ratio,
    )
    warnings = run.profile["warnings"]
    bench.check(
        "the bogus name gives one warning",
        len(warnings) == 1 and "no_such_metric" in warnings[0]["message"],
        warnings,
    )

    names = [f"{name}_efficiency" for name in EFFICIENCIES.split()]
    line = "kernels triad 100000000 40"
    replayed, split = (
        bench.profiled(line, KROOF_CUPTI_METRICS=",".join(names), KROOF_CUPTI_REPLAY=mode)
        for mode in ("on", "off")
    )
    for name in names:
        values = [each.node("triad")["metrics"][name]["mean"] for each in (split, replayed)]
        bench.near(f"{name} is the same without replay", values[0], values[1], 0.05)

    listed = bench.run([bench.kroof, "list", "cupti_metrics"]).stdout
    legacy = [row.split()[0] for row in listed.splitlines() if row.split()[1:2] == ["="]]
    bench.check(
        "`kroof list` has the GPU's metrics",
        "dram__bytes.sum" in listed,
        f"{len(listed.splitlines())} lines",
    )
    run = bench.profiled("kernels triad 1000000 1", KROOF_CUPTI_METRICS=",".join(legacy))
    missing = [
        name for name in legacy if run.node("triad")["metrics"].get(name, {}).get("mean") is None
    ]
    bench.check(
        f"all {len(legacy)} legacy names give a value", legacy and not missing, missing or ""
    )


def streams(bench: Bench) -> None:
    """streams and threads"""
    plain, run = bench.plain("streams"), bench.profiled("streams")
    kernels = run.total("left", "gpu_time") + run.total("right", "gpu_time")
    bench.near(
        "overlapping streams still overlap: kernel time over elapsed time",
        kernels / run.number("seconds"),
        2,
        0.05,
    )
    bench.near(
        "and take as long as without kroof", run.number("seconds"), plain.number("seconds"), 0.03
    )
    threaded = bench.profiled("streams --threads 1", KROOF_COMPONENTS="roofline")
    for label in ("left", "right"):
        work = threaded.node(label)["work"]
        bench.near(f"two launching threads: FLOPs of {label}", work["flops"], 20 * 256 * 2e6, 0)
        bench.near("and its seconds", work["seconds"], run.total(label, "gpu_time"), 0.03)
    bench.check("results are bit-identical", threaded.lines("hash") == plain.lines("hash"))


def outside_kokkos(bench: Bench) -> None:
    """work outside Kokkos kernels goes by its own name, and a stream capture survives counting"""
    run = bench.profiled("outside_kokkos", KROOF_COMPONENTS="roofline")
    for region, expected in (
        ("library", {"gpu_kernel": 5, "gpu_copy": 1}),
        ("graph", {"gpu_kernel": 6}),
    ):
        children = run.node(region)["children"]
        calls = Counter(child["kind"] for child in children for _ in range(child["calls"]))
        bench.check(
            f"calls under {region}", calls == expected, [child["name"] for child in children]
        )
    bench.check(
        "results are bit-identical",
        run.lines("hash") == bench.plain("outside_kokkos").lines("hash"),
    )


def long_run(bench: Bench) -> None:
    """every launch is timed, in bounded memory, with or without finalize"""
    runs = {
        count: bench.profiled(
            f"launch_loop --launches {count} --exit 1", KROOF_GPU_SAMPLE_LAUNCHES="off"
        )
        for count in (200_000, 800_000)
    }
    for count, run in runs.items():
        time = run.node("tiny")["metrics"]["gpu_time"]
        timed = (
            run.node("tiny")["calls"] == count
            and not time.get("estimate")
            and "measured_calls" not in time
        )
        bench.check(
            f"{count} launches",
            timed,
            f"{time['mean'] * 1e6:.2f} us each, idle {run.profile['gpu']['idle_share']:.0%}",
        )
    growth = (runs[800_000].number("peak_kib") - runs[200_000].number("peak_kib")) / 1024
    bench.check("memory does not grow", growth < 4, f"{growth:+.1f} MiB")


def sampled_launches(bench: Bench) -> None:
    """a sample of a steady loop's launches, against a record of each"""
    line = "launch_loop --launches 400000"
    sampled, all_timed = bench.profiled(line, KROOF_GPU_SAMPLE_LAUNCHES="on"), bench.profiled(line)
    tiny, gpu = sampled.node("tiny"), sampled.profile["gpu"]
    time = tiny["metrics"]["gpu_time"]
    bench.check(
        "every call is counted, and the time is marked",
        time["estimate"]
        and tiny["calls"] == time["measured_calls"] + gpu["skipped_launches"] == 400_000,
        f"{time['measured_calls']} timed",
    )
    bench.check("no record is lost", not sampled.profile["warnings"] and not gpu["dropped_records"])
    bench.near("the kernel's time", time["total"], all_timed.total("tiny", "gpu_time"), 0.02)
    bench.near("the busy time", gpu["busy_seconds"], all_timed.profile["gpu"]["busy_seconds"], 0.02)
    idle = sum(node.get("gpu", {}).get("idle_seconds", 0) for node in walk(sampled.profile["tree"]))
    bench.near("the idle times add up", idle, gpu["seconds"] - gpu["busy_seconds"], 0.05)


STEPS = [
    roofline,
    full_gpu,
    examples,
    times,
    metrics,
    streams,
    outside_kokkos,
    long_run,
    sampled_launches,
]
