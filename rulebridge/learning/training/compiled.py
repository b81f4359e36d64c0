"""Compiling the learners' hot loops with numba."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event, serialize
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from rulebridge._support.diagnostics import log

#: For a counter that a helper is handed. numba would compile it once more for a plain 0.
ZERO = cast(int, np.int64(0))

F = TypeVar("F", bound=Callable[..., Any])


class _Checked(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Compiled code with a checksum, since loading damaged machine code would end the process."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, saved: tuple[int, bytes]) -> Any:
        checksum, data = saved
        if zlib.crc32(data) != checksum:
            raise pickle.UnpicklingError("the cached code is damaged")
        return super().rebuild(context, pickle.loads(data))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, but a file that cannot be read or written means compiling again."""

    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba's own method first imports all that a compiler needs, and scipy with it, which
            # takes longer than learning from a small table. Compiled code needs only the runtime.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Saving reads the index first, and that is still damaged if it could not be replaced.
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: F, **options: Any) -> F:
    """Compile `function` on first use, and keep the result on disk where there is room for it."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found no folder that it may write to
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def bare_kernel(function: F) -> F:
    """A kernel that makes no array, and so spends no time on counting references."""
    return kernel(function, _nrt=False)


def helper(function: F) -> F:
    """Compile `function` as a part of the kernels that call it.

    It cannot make or return an array, and so spends no time on counting references.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, numba.njit(**options, error_model="numpy")(function))


def inlined(function: F) -> F:
    """A large helper with one caller. Compiled apart, what it calls would be optimised twice."""
    return cast(F, numba.njit(inline="always")(function))


def _popcount(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


#: The number of set bits of a 64-bit word, as one instruction. For use inside kernels.
popcount: Callable[[Any], int] = intrinsic(_popcount)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says that a wait is the one-off compilation."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].__module__.startswith("rulebridge."):
            self.said = True
            log.info(
                "compiling, which takes a few seconds once after installing",
                extra={"lasting": True},
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
