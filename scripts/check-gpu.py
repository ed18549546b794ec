#!/usr/bin/env python3
"""Checks kroof on a real NVIDIA GPU against analysis and Nsight Compute, and benchmarks it.

It needs a Kokkos with the CUDA back end, CMake, ncu and an idle GPU, and takes about ten minutes.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from gpu_check import benchmarks, conditions, diagnoses, measurements
from gpu_check.bench import Bench

STEPS = [*measurements.STEPS, *diagnoses.STEPS, *conditions.STEPS, *benchmarks.STEPS]


def main() -> int:
    """Returns 1 if any check fails."""
    names = [step.__name__ for step in STEPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kokkos", type=Path, help="the folder in which Kokkos is installed")
    parser.add_argument("--kroof", default="kroof", help="the command to check")
    parser.add_argument(
        "--keep", type=Path, help="keep the programs and the profiles in this folder"
    )
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="STEP", help=" ".join(names)
    )
    parser.add_argument(
        "--other-cupti", type=Path, help="a libcupti of another major version of CUDA"
    )
    options = parser.parse_args()
    for program in (options.kroof, "cmake", "ncu"):
        if not shutil.which(program):
            parser.error(f"{program} was not found")
    with tempfile.TemporaryDirectory() as temporary:
        kroof = Path(shutil.which(options.kroof) or "").resolve()
        bench = Bench(kroof, (options.keep or Path(temporary)).resolve(), options.other_cupti)
        bench.build(options.kokkos.resolve())
        for step in STEPS:
            if step.__name__ in options.only:
                bench.attempt(step)
    print(f"\n{bench.passed} passed, {bench.failed} failed, {bench.skipped} skipped")
    return 1 if bench.failed else 0


if __name__ == "__main__":
    sys.exit(main())
