"""Builds and runs the programs, and prints the verdicts."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

Json = dict[str, Any]
Words = Sequence[Union[str, Path]]
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
NCU = ["ncu", "--clock-control", "none", "--cache-control", "none"]
TIME_LIMIT = 120


def walk(node: Json) -> Iterator[Json]:
    """A node and all beneath it."""
    yield node
    for child in node["children"]:
        yield from walk(child)


@dataclass
class Run:
    """A finished program."""

    stdout: str
    stderr: str
    seconds: float
    folder: Path

    def lines(self, first_word: str) -> list[list[str]]:
        """The other words of each line that begins with this one."""
        return [
            line.split()[1:]
            for line in self.stdout.splitlines()
            if line.split()[:1] == [first_word]
        ]

    def number(self, first_word: str) -> float:
        """The number after a word."""
        return float(self.lines(first_word)[0][0])

    def read(self, pattern: str) -> Json:
        """The only file in the output folder that matches."""
        (path,) = self.folder.glob(pattern)
        document: Json = json.loads(path.read_text())
        return document

    @property
    def profile(self) -> Json:
        """What kroof saved."""
        return self.read("profile*.json")

    def node(self, label: str) -> Json:
        """The first node with this label."""
        return next(node for node in walk(self.profile["tree"]) if node["label"] == label)

    def total(self, label: str, metric: str) -> float:
        """A node's total."""
        return float(self.node(label)["metrics"][metric]["total"])

    def component(self, name: str) -> Json:
        """A component's status."""
        statuses: list[Json] = self.profile["components"]
        return next(status for status in statuses if status["name"] == name)


class Bench:
    """The command under test, the programs, and the count of verdicts."""

    def __init__(self, kroof: Path, folder: Path, other_cupti: Path | None) -> None:
        self.kroof, self.folder, self.other_cupti = kroof, folder, other_cupti
        self.passed = self.failed = self.skipped = 0
        self.step, self.runs = "build", 0
        self.environment = {
            key: value for key, value in os.environ.items() if not key.startswith("KROOF_")
        }
        self.environment["KROOF_CACHE_DIR"] = str(folder / "cache")
        self.library = self.run([kroof, "lib-path"]).stdout.strip()

    def build(self, kokkos: Path) -> None:
        """Compiles the examples that `program` names."""
        builds = []
        for source, name in ((EXAMPLES, "all"), (EXAMPLES / "gpu", "gpu")):
            folder = self.folder / "build" / name
            self.run(
                [
                    "cmake",
                    "-S",
                    source,
                    "-B",
                    folder,
                    "-DCMAKE_BUILD_TYPE=Release",
                    f"-DKokkos_ROOT={kokkos}",
                ]
            )
            builds.append(
                subprocess.Popen(["cmake", "--build", folder, "-j8"], stdout=subprocess.DEVNULL)
            )
        if sum(build.wait() != 0 for build in builds):
            raise SystemExit("the examples did not compile")
        print(
            self.run(
                ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
            ).stdout,
            end="",
        )

    def program(self, line: str) -> Words:
        """The words that run an example, from its name and arguments."""
        name, *arguments = line.split()
        return [self.folder / "build" / ("all" if name == "kernels" else "gpu") / name, *arguments]

    def next_environment(self, settings: dict[str, str]) -> dict[str, str]:
        """The variables for one run, with an output folder of its own."""
        self.runs += 1
        output = self.folder / "runs" / f"{self.step}-{self.runs}-{os.getpid()}"
        return {**self.environment, "KROOF_OUTPUT": str(output), **settings}

    def run(self, words: Words, /, *, user: int | None = None, **settings: str) -> Run:
        """Runs a command, which must succeed."""
        environment = self.next_environment(settings)
        started = time.monotonic()
        done = subprocess.run(
            words,
            env=environment,
            user=user,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
            check=False,
        )
        if done.returncode != 0:
            raise RuntimeError(
                f"{' '.join(map(str, words))} ended with {done.returncode}: {done.stderr[-600:]}"
            )
        return Run(
            done.stdout, done.stderr, time.monotonic() - started, Path(environment["KROOF_OUTPUT"])
        )

    def plain(self, line: str) -> Run:
        """Runs an example without kroof."""
        return self.run(self.program(line))

    def profiled(self, line: str, **settings: str) -> Run:
        """Runs an example with the tool library alone, without `kroof run`."""
        return self.run(self.program(line), user=None, KOKKOS_TOOLS_LIBS=self.library, **settings)

    def roofline(self, line: str, *flags: str, **settings: str) -> Run:
        """Runs `kroof roofline` on an example."""
        return self.run(
            [self.kroof, "roofline", *flags, "--", *self.program(line)], user=None, **settings
        )

    @contextlib.contextmanager
    def other_process(self, arguments: str, **settings: str) -> Iterator[None]:
        """Has another process on the GPU meanwhile."""
        words = self.program(f"launch_loop --launches 10 --wait 1 {arguments}")
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words,
            env=self.next_environment(settings),
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
        ) as other:
            if not any(line == b"waiting\n" for line in other.stdout or []):
                raise RuntimeError("the other process did not start")
            yield

    def attempt(self, step: Callable[[Bench], None]) -> None:
        """Runs one step. If it breaks off, that is a failure, and the other steps still run."""
        self.step = step.__name__
        print(f"\n{self.step}: {step.__doc__}", flush=True)
        try:
            step(self)
        except (
            RuntimeError,
            LookupError,
            TypeError,
            ValueError,
            StopIteration,
            subprocess.TimeoutExpired,
        ) as error:
            self.check("the step finishes", False, repr(error))

    def check(self, claim: str, holds: object, evidence: object = "") -> None:
        """Prints one verdict."""
        self.passed += bool(holds)
        self.failed += not holds
        print(
            f"  {'ok  ' if holds else 'FAIL'} {claim}{': ' if evidence != '' else ''}{evidence}",
            flush=True,
        )

    def near(self, claim: str, value: float, expected: float, tolerance: float) -> None:
        """Checks that a value is within a share of what is expected."""
        off = f" ({value / expected - 1:+.2%})" if expected else ""
        self.check(
            claim,
            abs(value - expected) <= tolerance * expected,
            f"{value:.6g} against {expected:.6g}{off}",
        )

    def skip(self, claim: str, why: str) -> None:
        """Says what could not be checked here."""
        self.skipped += 1
        print(f"  skip {claim}: {why}", flush=True)
