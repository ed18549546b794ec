"""The tool library in this process, and how each Kokkos comes to use it.

Kokkos takes its tool from a variable, once, as it starts. A variable would reach child processes,
so the library instead answers the `getenv` of the modules that are loaded when it is told to
stand by. It is told again for each extension module, before Python runs that module's code.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from typing import Any

from . import _command
from ._command import Error

_VARIABLES = ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"]
_FILE_NAME = "libkroof_tool.so"
_IS_INITIALIZED = "_ZN6Kokkos14is_initializedEv"
_Refusal = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


class Library:
    """The library's functions, with their types."""

    def __init__(self, path: str) -> None:
        # The brief calls keep the interpreter's lock; those that start threads or save do not.
        brief, slow = ctypes.PyDLL(path), ctypes.CDLL(path)

        def typed(function: Any, result: Any, *arguments: Any) -> Any:
            function.restype, function.argtypes = result, arguments
            return function

        self.stand_by = typed(brief.kokkosp_kroof_stand_by, None)
        self.session = typed(brief.kokkosp_kroof_session, ctypes.c_uint64)
        self.kokkos_starts = typed(brief.kokkosp_kroof_kokkos_starts, ctypes.c_uint32)
        self.push_region = typed(brief.kokkosp_push_profile_region, None, ctypes.c_char_p)
        self.pop_region = typed(brief.kokkosp_pop_profile_region, None)
        self.end = typed(slow.kokkosp_kroof_end, None)
        self._begin = typed(
            slow.kokkosp_kroof_begin, None, ctypes.c_size_t, ctypes.c_void_p, _Refusal
        )

    def begin(self, variables: dict[str, str]) -> None:
        """Begins a session with these settings."""
        words = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
        reasons: list[bytes] = []
        refuse = _Refusal(lambda text, length: reasons.append(ctypes.string_at(text, length)))
        self._begin(len(words), (ctypes.c_char_p * len(words))(*words), refuse)
        if reasons:
            raise Error(reasons[0].decode(errors="backslashreplace"))

    def watch_loading(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook. An `import` has a file only when an extension module is about to load."""
        if event == "import" and arguments[1] is not None:
            # If it cannot be loaded, the import will say so itself.
            with contextlib.suppress(OSError):
                ctypes.CDLL(arguments[1], sys.getdlopenflags())
            self.stand_by()
        elif event == "ctypes.dlsym":
            self.stand_by()


def _running_kokkos() -> list[str]:
    """The files whose Kokkos is initialised, of those that export the means to ask."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            rows = [line.rstrip(b"\n").split(maxsplit=5) for line in maps]
    except OSError:
        return []
    files = {os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1]}
    running = {}
    for file in sorted(files):
        with contextlib.suppress(OSError, AttributeError):
            is_initialized = ctypes.CDLL(file, os.RTLD_NOLOAD)[_IS_INITIALIZED]
            is_initialized.restype = ctypes.c_bool
            if is_initialized():
                running[ctypes.cast(is_initialized, ctypes.c_void_p).value] = file
    return [os.path.basename(file) for file in running.values()]


def _connect() -> tuple[Library | None, str | None, list[str]]:
    variable = next((name for name in _VARIABLES if os.environ.get(name)), None)
    if variable is None:
        early = _running_kokkos()
        library = Library(_command.run("lib-path").rstrip("\n"))
        library.stand_by()
        sys.addaudithook(library.watch_loading)
        return library, None, early
    tools = [tool.strip() for tool in os.environ[variable].split(";")]
    own = next((tool for tool in tools if os.path.basename(tool) == _FILE_NAME), None)
    if own is None:
        return None, f"{variable} gives Kokkos another tool; unset it, and start Python again", []
    nested = (
        f"this process is being profiled as a whole, by the kroof command or through {variable}, "
        "and profiles do not nest; start Python without that, or use kroof.region() and --only"
    )
    return Library(own), nested, []


#: None if it could not be loaded.
library: Library | None
#: Why no block can be profiled. Saved profiles can still be read, so the import succeeds.
obstacle: str | None
#: The files whose Kokkos was running before the import.
early: list[str]
try:
    library, obstacle, early = _connect()
except (Error, OSError, AttributeError) as error:
    library, obstacle, early = None, f"cannot load kroof's tool library: {error}", []
