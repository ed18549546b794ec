"""`kroof.region`."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ._library import library

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Entered(threading.local):
    def __init__(self) -> None:
        #: For each region that this thread is in, the session that saw it begin, or 0.
        self.sessions: list[int] = []


_entered = _Entered()


class region:
    """A named region of the call tree, as a context manager or a decorator.

    It does nothing while no profile is being taken.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError('a region needs a name, as in kroof.region("solve")')
        self._label = name.replace("\0", "\\x00").encode(errors="backslashreplace")

    def __enter__(self) -> None:
        session = library.session() if library else 0
        _entered.sessions.append(session)
        if library and session:
            library.push_region(self._label)

    def __exit__(self, *exception: object) -> None:
        # A generator may be finished by another thread than the one that began it.
        session = _entered.sessions.pop() if _entered.sessions else 0
        if library and session and session == library.session():
            library.pop_region()

    def __call__(self, function: _Function) -> _Function:
        tests = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if any(test(function) for test in tests):
            raise TypeError(
                "a generator or coroutine runs after its call has returned, so the region would "
                "miss its work; put `with kroof.region(...)` around the code that drives it"
            )

        @functools.wraps(function)
        def in_region(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(_Function, in_region)
