"""Judges the files that runs.sh left on the emulated machine. Usage: check.py FOLDER"""

import json
import signal
import sys
import unittest
from pathlib import Path

RESULTS = Path(sys.argv.pop())
SCENES = Path(__file__).parent.parent / "programs/whole_run/scenes.cpp"


def line_of(comment):
    lines = SCENES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def walk(node):
    yield node
    for child in node.get("children", []):
        yield from walk(child)


class Run:
    def __init__(self, name, status=0):
        self.folder = RESULTS / name
        self.stdout, self.stderr = self.read("stdout"), self.read("stderr")
        assert int(self.read("status")) == status, f"{name}: {self.read('status')}{self.stderr}"

    def read(self, file):
        return (self.folder / file).read_text()

    def profiles(self):
        files = (json.loads(file.read_text()) for file in self.folder.rglob("*.json"))
        return [file for file in files if "tree" in file]

    def profile(self):
        (profile,) = self.profiles()
        return profile

    def calls(self, label):
        nodes = (node for profile in self.profiles() for node in walk(profile["tree"]))
        return [node["calls"] for node in nodes if label in node["label"]]


class Samples(unittest.TestCase):
    def test_own_time_goes_to_functions_and_lines(self):
        hotspots = Run("activities").profile()["hotspots"]
        for activity, function, line in [
            ("compute", "grind", line_of("// grinds")),
            ("sleep", "usleep", line_of("// sleeps")),
            ("thread_wait", "std::thread::join", line_of(".join(); });")),
        ]:
            with self.subTest(activity):
                spot = next(it for it in hotspots if it["activity"] == activity)
                self.assertEqual((spot["function"], spot["line"]), (function, line))

    def test_a_kernel_gets_its_line_and_is_told_what_was_not_judged(self):
        points = json.loads(next((RESULTS / "kernels").rglob("roofline.json")).read_text())[
            "points"
        ]
        (point,) = (it for it in points if it["label"] == "update")
        diagnosis = point["diagnosis"]
        self.assertIsNone(point["flops"])
        self.assertEqual(diagnosis["lines_from"], "samples")
        self.assertEqual(diagnosis["lines"][0]["line"], line_of("// grinds"))
        text = " ".join((RESULTS / "explanation").read_text().split())
        self.assertIn("x = x * 0.5 + 1; // grinds", text)
        self.assertRegex(text, "not available on Arm, so [^.]*strided access[^.]*dependency chain")


class Roofs(unittest.TestCase):
    def test_the_machines_vectors_are_used(self):
        roofs = json.loads((RESULTS / "roofs.json").read_text())["roofs"]
        self.assertLessEqual({"fp64", "fp32", "DRAM"}, {roof["name"] for roof in roofs})
        self.assertEqual({roof["method"].split()[0] for roof in roofs}, {"sve256"})


class Library(unittest.TestCase):
    def test_unnamed_kernels_are_told_apart(self):
        self.assertEqual(Run("unnamed").calls("<lambda("), [10, 20, 5])

    def test_a_pause_is_left_out(self):
        self.assertGreater(Run("paused").profile()["left_out"]["paused"], 0)

    def test_bad_endings_keep_the_profile_and_the_status(self):
        for name, status, ended_by in [
            ("_exit", 3, "exit"),
            ("_exit_in_handler", 55, "SIGTERM"),
            ("pass_on_term", 128 + signal.SIGTERM, "SIGTERM"),
            ("pass_on_segv", 128 + signal.SIGSEGV, "SIGSEGV"),
            ("thread_overflow", 128 + signal.SIGSEGV, "SIGSEGV"),
        ]:
            with self.subTest(name):
                run = Run(name, status)
                self.assertEqual(run.profile()["ended_by"], ended_by)
                self.assertEqual(run.profile()["running"], [["solve", "last"]])
                self.assertEqual(run.calls("fill"), [1])

    def test_so_does_an_overflow_on_a_worker_of_openmp(self):
        run = Run("worker_overflow", 128 + signal.SIGSEGV)
        self.assertIn("SIGSEGV in last", run.stderr)
        self.assertEqual(run.calls("fill"), [1])

    def test_children_that_work_get_profiles(self):
        run = Run("fork")
        self.assertEqual(run.stdout.replace("child status=", "").split(), ["0", "0", "15"])
        self.assertEqual(run.calls("step"), [1, 1, 1])


unittest.main()
