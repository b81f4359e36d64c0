"""The types of the names in formulas. What is compared or chosen between is of one type."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from rulebridge.model import Domain
from rulebridge.model.formulas import (
    Absent,
    Call,
    Day,
    Formula,
    Function,
    Reference,
    inner_formulas,
)

Key = TypeVar("Key", bound=Hashable)


@dataclass(eq=False)
class _Group(Generic[Key]):
    """Names of one type."""

    keys: list[Key] = field(default_factory=list)
    domain: Domain | None = None
    #: Whether they must be numbers or dates.
    by_size: bool = False


class FormulaTypes(Generic[Key]):
    """A key tells a column from a step's result of the same name."""

    def __init__(self) -> None:
        self.domains: dict[Key, Domain] = {}
        #: Those that are worked with or ordered, and so cannot be mere labels.
        self.by_size: set[Key] = set()
        self._groups: dict[Key, list[_Group[Key]]] = defaultdict(list)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._groups)

    def alike(
        self,
        formulas: Iterable[Formula],
        key_of: Callable[[str], Key],
        domain: Domain | None = None,
        *,
        by_size: bool = False,
        result: Key | None = None,
    ) -> None:
        """Record that these formulas, and a `result` that takes their values, are of one type."""
        group = _Group[Key]([] if result is None else [result], domain, by_size)
        for formula in formulas:
            self._join(group, formula, key_of)
        for key in group.keys:
            self._groups[key].append(group)
        if group.by_size:
            self.by_size.update(group.keys)

    def _join(self, group: _Group[Key], formula: Formula, key_of: Callable[[str], Key]) -> None:
        if isinstance(formula, Reference):
            group.keys.append(key_of(formula.attribute))
        elif isinstance(formula, Call) and formula.function.picks_an_argument:
            group.by_size = True
            for argument in formula.arguments:
                self._join(group, argument, key_of)
        elif not isinstance(formula, Absent):
            group.by_size = True
            group.domain = Domain.DATE if isinstance(formula, Day) else Domain.NUMBER
            spans = (Function.DAYS, Function.YEARS)
            takes_dates = isinstance(formula, Call) and formula.function in spans
            inner = Domain.DATE if takes_dates else Domain.NUMBER
            self.alike(inner_formulas(formula), key_of, inner, by_size=True)

    def settle(self, evidence: Callable[[Key], Domain | None]) -> list[Key]:
        """Type the open names for which there is evidence, and those alike. Return all of them."""
        found = {k: domain for k in self if k not in self.domains and (domain := evidence(k))}
        self.domains |= found
        settled, seen = list(found), set[_Group[Key]]()
        for key in settled:
            for group in self._groups[key]:
                others = [] if group in seen else [k for k in group.keys if k not in self.domains]
                seen.add(group)
                self.domains |= dict.fromkeys(others, self.domains[key])
                settled += dict.fromkeys(others)
        return settled

    def by_use(self, key: Key) -> Domain | None:
        return next((group.domain for group in self._groups[key] if group.domain), None)
