"""`kroof.load`, and the result of a run."""

from __future__ import annotations

import json
import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _command, _display, _tables
from ._command import Error, StrPath
from ._tables import Row

if TYPE_CHECKING:
    import pandas


class _Study(NamedTuple):
    """What `kroof explain` prints and writes."""

    text: str
    roofline: Row
    svg: bytes


class Profile:
    """One run, from `kroof.profile` or `kroof.load`. It can stand wherever a path can."""

    def __init__(self, path: StrPath, *, is_running: bool = False) -> None:
        #: The profile or folder that holds the run.
        self.path = _command.absolute(path)
        self._is_running = is_running

    @cached_property
    def data(self) -> Row:
        """The profile as JSON, with its ranks merged."""
        data: Row = json.loads(_command.run("merge", "-o", "-", self))
        return data

    @property
    def tree(self) -> pandas.DataFrame:
        """A row for each node of the call tree, parents first."""
        return _tables.frame("tree", self.rows("tree"))

    @property
    def points(self) -> pandas.DataFrame:
        """A row for each point of the roofline."""
        return _tables.frame("points", self.rows("points"))

    @property
    def diagnoses(self) -> pandas.DataFrame:
        """A row for each kernel that has a diagnosis: why it is slow, and where."""
        return _tables.frame("diagnoses", self.rows("diagnoses"))

    @property
    def roofs(self) -> pandas.DataFrame:
        """A row for each roof of the machine."""
        return _tables.frame("roofs", self.rows("roofs"))

    def rows(self, table: Literal["tree", "points", "diagnoses", "roofs"]) -> list[Row]:
        """One of the tables as dictionaries, which needs no pandas."""
        if table == "tree":
            return _tables.tree(self.data["tree"])
        if table == "points":
            return _tables.points(self._study.roofline)
        if table == "diagnoses":
            return _tables.diagnoses(self._study.roofline)
        if table == "roofs":
            return [_tables.flat(roof) for roof in self._study.roofline["roofs"]]
        raise ValueError(f"no table is called {table!r}: take tree, points, diagnoses or roofs")

    def report(self) -> str:
        """The text of `kroof report`: where the time went."""
        return _command.run("report", *self._files)

    def explain(self, kernel: str | None = None) -> str:
        """The text of `kroof explain`. `kernel` is a regular expression, for those in detail."""
        return self._study.text if kernel is None else self._explain(f"--kernel={kernel}").text

    def __fspath__(self) -> str:
        if self._is_running:
            raise Error("the profile is still being taken; read it after the `with` block")
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"kroof.load({str(self.path)!r})"

    def __str__(self) -> str:
        if self._is_running:
            return f"a profile that is being taken, in {self.path}"
        return self.explain() if self._has_diagnoses() else self.report()

    def _repr_html_(self) -> str:
        has_plot = not self._is_running and any(it["flops"] for it in self.rows("points"))
        return _display.text_and_plot(str(self), self._study.svg if has_plot else None, "Roofline")

    def _has_diagnoses(self) -> bool:
        return bool(self.rows("diagnoses"))

    @cached_property
    def _files(self) -> list[Path]:
        """This run's profiles, even after newer runs have joined its folder."""
        mark = f"{self.data['metadata']['run']}.rank"
        files = self.path.rglob("profile-*.json") if self.path.is_dir() else []
        own = [file for file in files if f"-{mark}" in file.name or f"+{mark}" in file.name]
        folders = {file.parent for file in own}
        if len(folders) == 1 and len(own) == len(list(own[0].parent.rglob("profile-*.json"))):
            # A thousand ranks' files would not fit on a command line.
            return list(folders)
        return sorted(own) or [self.path]

    @cached_property
    def _study(self) -> _Study:
        return self._explain()

    def _explain(self, *options: str) -> _Study:
        with tempfile.TemporaryDirectory() as folder:
            text = _command.run("explain", "-o", folder, *options, *self._files)
            roofline = json.loads(Path(folder, "roofline.json").read_bytes())
            return _Study(text, roofline, Path(folder, "roofline.svg").read_bytes())


def load(path: StrPath = "kroof-output") -> Profile:
    """Reads a saved profile, or a folder of them. Of several runs, it takes the newest."""
    result = Profile(path)
    # Now, so that a bad path fails here.
    _ = result._files
    return result
