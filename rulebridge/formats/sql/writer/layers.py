"""Named values, and their order in layers, each of which uses only those before it.

Code refers to a value by a *mark*, since its name depends on its layer and on the layout. No text
of the user's can pass for a mark, because NUL is refused in all of it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

_MARK = re.compile("\0[0-9]+\0")


@dataclass(frozen=True)
class Named:
    """An expression, and the name or the words for one."""

    name: str
    sql: str
    comments: Sequence[str] = ()
    #: Its type in SQL.
    type: str = ""
    #: Whether it is a let, target or output, and not only a part of one.
    is_step: bool = False


#: Values by their marks.
Layer = dict[str, Named]


class Values:
    """All that a query could work out. It is given only those that its results need."""

    def __init__(self) -> None:
        #: The code of each of the table's columns, by its mark.
        self.columns: dict[str, str] = {}
        self._named: Layer = {}
        #: For some values, an earlier one that a query must then have too, though no code uses it.
        self.kept: dict[str, str] = {}

    def _new_mark(self) -> str:
        return f"\0{len(self.columns) + len(self._named)}\0"

    def column(self, sql: str) -> str:
        self.columns[mark := self._new_mark()] = sql
        return mark

    def add(self, value: Named) -> str:
        self._named[mark := self._new_mark()] = value
        return mark

    def caption(self, mark: str, comments: Sequence[str]) -> None:
        self._named[mark] = replace(self._named[mark], comments=comments)

    def uses(self, results: Iterable[str]) -> Counter[str]:
        """The values that these pieces of code need, and how often each is used."""
        uses = Counter(marks_in(results))
        for mark, value in reversed(self._named.items()):
            if mark in uses:
                uses.update(marks_in([value.sql]))
                if mark in self.kept:
                    uses.setdefault(self.kept[mark], 0)
        return uses

    def layered(self, results: Mapping[str, str]) -> tuple[list[Layer], list[Named]]:
        """The layers, and what the query selects after them. `results` are by their names."""
        uses = self.uses(results.values())
        # A result that nothing else uses is worked out where it is selected.
        last = {sql for sql in results.values() if sql in self._named and uses[sql] == 1}
        layers: list[Layer] = []
        depth: dict[str, int] = {}
        for mark, value in self._named.items():
            if mark in uses and mark not in last:
                before = max((depth.get(used, 0) for used in marks_in([value.sql])), default=0)
                if before == len(layers):
                    layers.append({})
                layers[before][mark], depth[mark] = value, before + 1
        selected = [
            Named(name, self._named[sql].sql, self._named[sql].comments)
            if sql in last
            else Named(name, sql)
            for name, sql in results.items()
        ]
        return layers, selected


def is_mark(sql: str) -> bool:
    return bool(_MARK.fullmatch(sql))


def marks_in(pieces: Iterable[str]) -> list[str]:
    return [mark for sql in pieces for mark in _MARK.findall(sql)]


def with_names(sql: str, names: Mapping[str, str]) -> str:
    """The code, with the name of each value in place of its mark."""
    return _MARK.sub(lambda mark: names[mark[0]], sql)
