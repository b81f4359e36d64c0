"""The expert's comments, which ride on the statement that they describe."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Comments:
    """The comment lines above a statement and the one at its end, without their `#`."""

    above: tuple[str, ...] = ()
    beside: str | None = None

    def __iter__(self) -> Iterator[str]:
        yield from self.above
        if self.beside is not None:
            yield self.beside
