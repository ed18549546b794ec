"""Measures what kroof costs, side by side with the unprofiled program and with Nsight Compute."""

import json
from collections.abc import Callable
from statistics import median

from .bench import NCU, Bench, Run, walk

ROOFLINE_METRICS = ",".join(
    [
        f"smsp__sass_thread_inst_executed_op_{kind}{what}_pred_on.sum"
        for kind in "dfh"
        for what in ("add", "mul", "fma")
    ]
    + [
        f"{name}.sum"
        for name in ("sm__ops_path_tensor_src_fp64", "smsp__inst_executed", "gpu__time_duration")
    ]
    + [f"{name}.sum" for name in ("dram__bytes", "lts__t_bytes", "l1tex__t_bytes")]
)
# Its arrays take 0.8 GiB.
SMALL = "known_work --elements 33554432"


def added_seconds(bench: Bench, line: str, profiled: Callable[[], Run]) -> tuple[float, Run]:
    """What profiling adds to a whole run, at best of two."""
    pairs = [(bench.plain(line), profiled()) for _ in range(2)]
    return min(pair[1].seconds for pair in pairs) - min(pair[0].seconds for pair in pairs), pairs[
        0
    ][1]


def launch_cost(bench: Bench) -> None:
    """a loop bound by launching, by the median of 11 rounds"""
    line = "launch_loop --launches 100000"

    def one_round() -> list[float]:
        runs = [
            bench.plain(line),
            bench.profiled(line, KROOF_GPU_SAMPLE_LAUNCHES="on"),
            bench.profiled(line),
        ]
        return [run.number("seconds_per_launch") for run in runs]

    plain, sampled, all_timed = (median(it) for it in zip(*(one_round() for _ in range(11))))
    fenced = bench.profiled(line, KROOF_COMPONENTS="wall_clock").number("seconds_per_launch")
    figures = (
        f"{sampled / plain:.3f}x, {sampled * 1e6:.2f} us against {plain * 1e6:.2f} "
        f"(with every launch timed {all_timed / plain:.2f}x, with fences {fenced / plain:.2f}x)"
    )
    bench.check("at most 1.12x its unprofiled time", sampled <= 1.12 * plain, figures)


def against_ncu(bench: Bench) -> None:
    """the roofline's counters alone, a whole roofline run, and ncu on those counters"""
    line = f"{SMALL} --repeats 20"
    bench.roofline(f"{SMALL} --repeats 1")
    whole, _ = added_seconds(bench, line, lambda: bench.roofline(line))
    ours, run = added_seconds(
        bench, line, lambda: bench.profiled(line, KROOF_CUPTI_METRICS=ROOFLINE_METRICS)
    )
    launches = sum(
        counter.get("measured_calls", node["calls"]) * (2 if node["kind"] == "parallel_scan" else 1)
        for node in walk(run.profile["tree"])
        if node["kind"].startswith("parallel_")
        and (counter := node["metrics"].get("dram__bytes.sum", {})).get("total")
    )
    words = [
        *NCU,
        "--metrics",
        ROOFLINE_METRICS,
        "--launch-count",
        str(launches),
        *bench.program(line),
    ]
    theirs, _ = added_seconds(bench, line, lambda: bench.run(words))
    figures = f"{ours / theirs:.2f}x, {ours:.2f} s against {theirs:.2f} s for {launches} launches"
    bench.check("counting adds at most half the time that ncu adds", ours <= theirs / 2, figures)
    figures = f"{whole / theirs:.2f}x, {whole:.2f} s"
    bench.check("with diagnoses and plots it still adds less", whole <= theirs, figures)


def replay_cliff(bench: Bench) -> None:
    """a roofline run on a nearly empty GPU and on a full one"""
    bench.roofline(f"{SMALL} --repeats 1")

    def overhead(gib: int) -> float:
        line = f"{SMALL} --repeats 20 --ballast {gib - 0.8}"
        return added_seconds(bench, line, lambda: bench.roofline(line))[0]

    light, full = overhead(1), overhead(60)
    bench.check(
        "60 GiB costs at most twice what 1 GiB does",
        full <= 2 * light,
        f"{full / light:.2f}x, {full:.2f} s against {light:.2f} s",
    )


def ceilings(bench: Bench) -> None:
    """measured roofs against the GPU's nominal peaks"""
    measured = json.loads(bench.run([bench.kroof, "ceilings", "--json", "--threads", "1"]).stdout)[
        "roofs"
    ]
    roofs = {roof["name"]: roof["value"] for roof in measured if roof["device"] == "gpu"}
    for name, nominal in bench.plain("launch_loop --launches 10").lines("nominal"):
        share, least = roofs[name] / float(nominal), 0.93 if name == "DRAM" else 0.98
        # A card's clock can run a little faster than its nominal rate.
        bench.check(
            f"{name} is {least:.0%} to 101% of nominal", least <= share <= 1.01, f"{share:.1%}"
        )
    print(
        "      ",
        ", ".join(f"{name} {value / 1e12:.2f}" for name, value in roofs.items()),
        "(TFLOP/s and TB/s)",
    )


STEPS = [launch_cost, against_ncu, replay_cliff, ceilings]
