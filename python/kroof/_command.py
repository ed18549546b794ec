"""Runs the kroof command, which draws every conclusion."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Union

StrPath = Union[str, "os.PathLike[str]"]


class Error(RuntimeError):
    """kroof cannot do what was asked. The message says why."""


@functools.cache
def _executable() -> StrPath:
    """The one from the same wheel, whether or not its environment is activated; else PATH's."""
    home = Path(__file__).parents[1]
    # bin/ is beside lib/pythonX.Y/site-packages, or with `pip install --target` beside the package.
    prefixes = [home / "../../..", home] if home.name.endswith("-packages") else [home]
    for prefix in prefixes:
        if found := shutil.which(prefix / "bin" / "kroof"):
            return found
    if found := shutil.which("kroof"):
        return os.path.abspath(found)
    raise Error("the kroof command is neither beside this package nor on PATH; reinstall the wheel")


def run(*arguments: StrPath) -> str:
    """What the command prints, laid out for a notebook's width."""
    try:
        done = subprocess.run(
            [_executable(), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            env={**os.environ, "COLUMNS": "110"},
            check=False,
        )
    except OSError as error:
        raise Error(f"cannot run the kroof command: {error}") from error
    if done.returncode != 0:
        reason = done.stderr.strip().removeprefix("kroof: ").removeprefix("error: ")
        raise Error(reason or f"kroof {arguments[0]} ended with status {done.returncode}")
    return done.stdout


def absolute(path: StrPath) -> Path:
    """A path that outlasts a change of folder, and that the command cannot take for a flag."""
    return Path(os.path.expanduser(path)).absolute()
