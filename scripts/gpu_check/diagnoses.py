"""Checks the causes, lines and Views that `kroof explain` names, and what that costs."""

from __future__ import annotations

from .bench import EXAMPLES, NCU, Bench, Json, Run, walk
from .benchmarks import SMALL, added_seconds
from .score import Answer, fields, print_table, verdicts


def explain(bench: Bench, line: str) -> Run:
    """Runs `kroof explain` on an example."""
    return bench.run([bench.kroof, "explain", "--", *bench.program(line)])


def points(run: Run) -> dict[str, Json]:
    """Its points, by label."""
    return {point["label"]: point for point in run.read("roofline.json")["points"]}


def causes(bench: Bench) -> None:
    """the suite of causes, whose twins give the real speed-ups"""
    truths = dict(map(fields, bench.plain("causes --list").stdout.splitlines()))
    plain = dict(map(fields, bench.plain("causes --seconds=0.02").stdout.splitlines()))
    answers = []
    for label, truth in truths.items():
        flag = truth["flag"].replace("none", "")
        line = f"causes{flag} --seconds=0.02 {label}"
        real = plain[label].get("speedup")
        speedup = float(real) if real else None
        if flag:
            slow = fields(bench.plain(line).stdout)[1]["seconds"]
            speedup = round(float(slow) / float(plain[label]["seconds"]), 2)
        diagnosis = points(explain(bench, line))[label]["diagnosis"] or {}
        answers.append(Answer(label, truth, diagnosis, speedup, EXAMPLES / "gpu" / "causes"))
    print_table(answers)
    for verdict in verdicts(answers):
        bench.check(*verdict)


def libraries(bench: Bench) -> None:
    """matrix products in cuBLAS"""
    run = explain(bench, "libraries")
    roofs = {roof["name"]: roof["value"] for roof in run.read("roofline.json")["roofs"]}
    for region, flops in run.lines("flops"):
        kernel = max(
            run.node(region)["children"], key=lambda it: it.get("work", {}).get("seconds") or 0
        )
        point = points(run)[kernel["label"]]
        bench.near(
            f"{region}: FLOPs", point["flops_by_precision"][f"{region}_tensor"], float(flops), 0
        )
        cause = point["diagnosis"]["cause"]
        share = point["flops_per_second"] / roofs[f"{region}_tensor"]
        bench.check(f"{region}: near its own roof", 0.6 < share <= 1.02, f"{share:.0%}")
        bench.check(f"{region}: at the compute peak", cause == "compute_peak", cause)
    bench.check(
        "results are bit-identical", run.lines("hash") == bench.plain("libraries").lines("hash")
    )


def idle(bench: Bench) -> None:
    """what the host did while the GPU was idle"""
    run = explain(bench, "launch_loop --launches 200000")
    gpu, rows = run.profile["gpu"], run.read("roofline.json")["gpu_idle"]
    bench.near(
        "it adds up to the idle time",
        sum(it["seconds"] for it in rows),
        gpu["seconds"] - gpu["busy_seconds"],
        0.1,
    )
    bench.check(
        "launching is among the largest", "tiny" in [it["name"] for it in rows[:2]], rows[:2]
    )


def explain_cost(bench: Bench) -> None:
    """`kroof explain` with ceilings cached, against `ncu --set full` and on a long run"""
    line = f"{SMALL} --repeats 20"
    explain(bench, f"{SMALL} --repeats 1")
    ours, run = added_seconds(bench, line, lambda: explain(bench, line))
    works = [node.get("work", {}) for node in walk(run.profile["tree"])]
    launches = sum(work["counted_calls"] for work in works if work.get("device") == "gpu")
    full = [*NCU, "--set", "full", "--launch-count", str(launches), *bench.program(line)]
    theirs = bench.run(full).seconds - bench.plain(line).seconds
    figures = f"{ours / theirs:.2f}x, {ours:.2f} s against {theirs:.2f} s for {launches} launches"
    bench.check("it adds at most a quarter of what ncu adds", ours <= theirs / 4, figures)

    few, more = (bench.plain(f"{SMALL} --repeats {count}").seconds for count in (1, 201))
    line = f"{SMALL} --repeats {round(200 * 30 / (more - few))}"
    plain, explained = bench.plain(line).seconds, explain(bench, line).seconds
    figures = f"{explained / plain - 1:+.1%}, {explained:.1f} s against {plain:.1f} s"
    bench.check("and at most 10% to a 30-second run", explained <= 1.1 * plain, figures)


STEPS = [causes, libraries, idle, explain_cost]
