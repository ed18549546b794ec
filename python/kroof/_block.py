"""`kroof.profile`: one session of the tool library for each `with` block."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from ._command import Error, StrPath, absolute
from ._library import Library, early, library, obstacle
from ._profile import Profile

_IMPORT_FIRST = (
    "Restart Python, or the notebook's kernel, and import kroof before anything that uses Kokkos"
)

#: Held during a block.
_turn = threading.Lock()


@contextlib.contextmanager
def profile(
    components: str | Iterable[str] | None = None,
    *,
    output: StrPath | None = None,
    **settings: object,
) -> Iterator[Profile]:
    """Profiles a `with` block. The result can be read once the block has ended, in whatever way.

    components: what to measure, as `kroof list` names it. Default: KROOF_COMPONENTS, or `roofline`.
    output: the folder that gets a folder for this run. Default: KROOF_OUTPUT, or `kroof-output`.
    settings: any other KROOF_ variable, as in `simulate_cache=True` or `only="solve"`.
    """
    tool = _usable_library()
    # To the microsecond, so that the folders sort as the blocks ran.
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    run = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{microseconds:06}-{os.getpid()}"
    folder = absolute(output or os.environ.get("KROOF_OUTPUT") or "kroof-output") / run
    variables = _variables(components, settings)
    variables.update(KROOF_OUTPUT=str(folder), KROOF_RUN_ID=run)
    result, process = Profile(folder, is_running=True), os.getpid()

    if not _turn.acquire(blocking=False):
        raise Error(
            "another kroof.profile() is running, and a process has one at a time, for all of its "
            "threads; mark the parts of a profile with kroof.region()"
        )
    try:
        _make_writable(folder.parent)
        try:
            tool.begin(variables)
            yield result
        finally:
            # A forked child that leaves the block ends its own session, if it has begun one.
            tool.end()
            result._is_running = False
    finally:
        _turn.release()
    if process == os.getpid() and not tool.kokkos_starts():
        _warn(
            "no Kokkos has started since kroof was imported, so the profile has no kernels. "
            f"If one started earlier, it cannot be profiled. {_IMPORT_FIRST}",
            depth=4,
        )


def _usable_library() -> Library:
    if obstacle or not library:
        raise Error(obstacle)
    library.stand_by()
    if early:
        message = (
            f"the Kokkos in {' and '.join(early)} started before kroof was imported, "
            f"so its kernels cannot be seen. {_IMPORT_FIRST}"
        )
        if not library.kokkos_starts():
            raise Error(message)
        _warn(message, depth=5)
    return library


def _variables(
    components: str | Iterable[str] | None, settings: dict[str, object]
) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, Iterable) and not isinstance(value, str):
            return ",".join(map(str, value))
        return str(value)

    if components is None:
        components = os.environ.get("KROOF_COMPONENTS") or "roofline"
    # The library would write to the terminal what the result shows.
    given = {"quiet": True, "components": components, **settings}
    return {f"KROOF_{name.upper()}": text(it) for name, it in given.items() if it is not None}


def _make_writable(folder: Path) -> None:
    """The library would fall back on another folder, where the result would not look."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot write in {folder} ({error.strerror}); name another output=") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise Error(f"cannot write in {folder}; name another output=")


def _warn(message: str, depth: int) -> None:
    warnings.warn(f"kroof: {message}", RuntimeWarning, stacklevel=depth)
