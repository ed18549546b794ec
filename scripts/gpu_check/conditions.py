"""Checks that bad conditions give a reason and a remedy, and leave the times true."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from .bench import NCU, Bench, Run

LINE = "known_work --repeats 3"
NOBODY = 65534


def check_refusal(bench: Bench, run: Run, component: str, cause: str, true_seconds: float) -> None:
    """The component names the cause, and the kernel's time is still right, by fence or by record."""
    status = run.component(component)
    explained = status["status"] != "active" and cause in status["reason"] and status["remedy"]
    bench.check(f"{component} says why", explained, status.get("reason"))
    fenced = run.profile["metadata"]["timing"]["cuda"] == "fenced"
    fastest = run.node("tensor")["metrics"]["wall_time" if fenced else "gpu_time"]["min"]
    # A fence adds the launch, which takes up to a millisecond under another profiler.
    bench.near(
        f"times are still true{' (fenced)' if fenced else ''}",
        fastest,
        true_seconds,
        0.25 if fenced else 0.03,
    )


def check_doctor(
    bench: Bench, cause: str, before: tuple[str, ...] = (), user: int | None = None, **settings: str
) -> None:
    """`kroof doctor` names the same cause."""
    said = bench.run(
        [*before, "sh", "-c", '"$0" doctor; true', bench.kroof], user=user, **settings
    ).stdout
    bench.check("so does `kroof doctor`", cause in said)


def bad_conditions(bench: Bench) -> None:
    """each has its own reason, and the program finishes with true times"""
    seconds = bench.profiled(LINE).node("tensor")["metrics"]["gpu_time"]["min"]

    libraries = [(Path("/nonexistent/libcupti.so"), "could not be loaded")]
    if bench.other_cupti:
        libraries.append((bench.other_cupti.resolve(), "does not match"))
    else:
        bench.skip("a CUPTI that does not match", "give one with --other-cupti")
    for path, cause in libraries:
        check_refusal(
            bench,
            bench.profiled(LINE, KROOF_CUPTI_LIBRARY=str(path)),
            "cupti_activity",
            cause,
            seconds,
        )
    check_doctor(
        bench, "could not be loaded", KROOF_CUPTI_LIBRARY=str(libraries[0][0]), user=None, before=()
    )

    attached = (*NCU, "--launch-skip", "1000000")
    run = bench.run([*attached, *bench.program(LINE)], user=None, KOKKOS_TOOLS_LIBS=bench.library)
    check_refusal(bench, run, "cupti_activity", "another profiler", seconds)
    check_doctor(bench, "another profiler", attached)

    with bench.other_process("", KOKKOS_TOOLS_LIBS=bench.library, KROOF_COMPONENTS="gpu_roofline"):
        check_refusal(
            bench,
            bench.profiled(LINE, KROOF_COMPONENTS="roofline"),
            "gpu_roofline",
            "busy",
            seconds,
        )
        check_doctor(bench, "busy")

    if os.geteuid() != 0:
        bench.skip("no permission", "only root can try it as another user")
        return
    with tempfile.TemporaryDirectory() as output:
        Path(output).chmod(0o777)
        bench.folder.chmod(0o755)
        settings = {
            "KOKKOS_TOOLS_LIBS": bench.library,
            "KROOF_COMPONENTS": "roofline",
            "KROOF_OUTPUT": output,
        }
        run = bench.run(bench.program(LINE), user=NOBODY, **settings)
        if run.component("gpu_roofline")["status"] == "active":
            bench.skip("no permission", "this driver lets every user read the counters")
        else:
            check_refusal(bench, run, "gpu_roofline", "permission", seconds)


def no_memory(bench: Bench) -> None:
    """the GPU has little or no free memory"""
    run = bench.profiled(
        "known_work --repeats 8 --leave 0", KROOF_COMPONENTS="roofline", KROOF_ROOFLINE_EXACT="on"
    )
    flops = next(float(words[2]) for words in run.lines("expect") if words[0] == "triad")
    status = run.component("gpu_roofline")
    bench.check(
        "the program finishes", run.profile["complete"], status.get("reason", status.get("notes"))
    )
    bench.near("and its counts are right", run.node("triad")["work"]["flops"], 8 * flops, 0)
    nominal = {
        name: float(value)
        for name, value in bench.plain("launch_loop --launches 10").lines("nominal")
    }
    with bench.other_process("--leave 1600"), tempfile.TemporaryDirectory() as cache:
        roofs = json.loads(
            bench.run(
                [bench.kroof, "ceilings", "--json", "--threads", "1"],
                user=None,
                KROOF_CACHE_DIR=cache,
            ).stdout
        )
        dram = next(
            roof for roof in roofs["roofs"] if (roof["device"], roof["name"]) == ("gpu", "DRAM")
        )
        bench.near(
            f"ceilings fit in what is free ({dram['method']})", dram["value"], nominal["DRAM"], 0.07
        )


STEPS = [bad_conditions, no_memory]
