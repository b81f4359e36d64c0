"""Compiling the learners' hot loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import intrinsic

from rulebridge.diagnostics import log

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the result on disk where there is room for it."""
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # numba found no folder that it may write to
        return cast(F, numba.njit(nogil=True, error_model="numpy")(function))


def helper(function: F) -> F:
    """Compile `function` as a part of the kernels that call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(F, numba.njit(**options)(function))


def _popcount(context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


#: The number of set bits of a 64-bit word, as one instruction. For use inside kernels.
popcount: Callable[[Any], int] = intrinsic(_popcount)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says that a wait is the one-off compilation."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].__module__.startswith("rulebridge."):
            self.said = True
            log.info(
                "compiling the learner, which is needed once after installing",
                extra={"lasting": True},
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
