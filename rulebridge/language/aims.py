"""The `aim` line: from its lark tree to an `Aim`."""

from dataclasses import fields

from lark import Token

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.language.outcomes import Outcomes, require_equals
from rulebridge.language.scope import Scope
from rulebridge.language.spelling import spell
from rulebridge.language.tokens import Node, edge, items_in
from rulebridge.model import ALL, Aim, Value

_PARTS = tuple(part.name for part in fields(Aim))
_SHARES = ("flag_share", "min_precision")
_DIRECTIONS = ("increasing", "decreasing")


class AimBinder:
    def __init__(self, scope: Scope, outcomes: Outcomes, line: Node) -> None:
        self._scope, self._outcomes = scope, outcomes
        #: For each part, its name as it is written, and what follows the `=`.
        self._parts: dict[str, tuple[Token, Node | Token]] = {}
        self._directed: set[str] = set()
        for name, sign, given in (part.children for part in line.children[1:]):
            require_equals(scope, sign, "aim positive = bad, flag_share = 0.05")
            if name.lower() not in _PARTS:
                help = suggest(name, _PARTS, "parts")
                scope.report("unknown-part", f"an aim has no part {quote(name)}", help, name)
            elif name.lower() in self._parts:
                scope.report("duplicate", f"{quote(name)} is given twice", "delete one", name)
            else:
                self._parts[name.lower()] = name, given

    def bind(self, *, has_probability: bool) -> Aim:
        """A `probability` line names a positive class too."""
        self._refuse_misfits(has_positive=has_probability or "positive" in self._parts)
        return Aim(
            positive=self._positive(),
            flag_share=self._share("flag_share"),
            min_precision=self._share("min_precision"),
            min_rows=self._rows(),
            increasing=self._columns("increasing"),
            decreasing=self._columns("decreasing"),
        )

    def _refuse_misfits(self, *, has_positive: bool) -> None:
        """Report the parts that mean nothing for this decision, and leave them out."""
        outcomes = self._outcomes
        if outcomes.picks_a_class:
            misfits: tuple[str, ...] = () if has_positive else (*_SHARES, *_DIRECTIONS)
            code, needs = "no-positive", "a positive class"
            help = "add the class that the rules look for, like `positive = bad`"
        else:
            misfits = ("positive", *_SHARES, *(_DIRECTIONS if outcomes.policy is ALL else ()))
            code, needs, help = "misplaced", "a decision that picks one class", "take it out"
        for part in misfits:
            if part in self._parts:
                name, _ = self._parts.pop(part)
                self._scope.report(code, f"{quote(name)} needs {needs}", help, name)

    def _single(self, part: str) -> Token | None:
        if part not in self._parts:
            return None
        name, given = self._parts[part]
        if isinstance(given, Token):
            return given
        message = f"{quote(name)} takes one value, and this is a list"
        self._scope.report("bad-value", message, "write it bare", edge(given, 0), edge(given, -1))
        return None

    def _positive(self) -> Value | None:
        token, classes = self._single("positive"), self._outcomes.target.classes
        label = None if token is None else self._outcomes.constant(token)
        if token is None or label is None or label in classes:
            return label
        help = suggest(label, map(spell, classes), "classes")
        help += " (a class that no rule gives goes on the `target` line first)"
        self._scope.report("unknown-class", f"there is no class {quote(label)}", help, token)
        return None

    def _share(self, part: str) -> float | None:
        if (token := self._single(part)) is None or (share := self._scope.value(token)) is None:
            return None
        if isinstance(share, int | float) and not isinstance(share, bool) and 0 < share <= 1:
            return share
        help = "write a number above 0 and up to 1, like `0.05` for 5%"
        self._scope.report("bad-share", f"{quote(token)} is not a share", help, token)
        return None

    def _rows(self) -> int | None:
        token = self._single("min_rows")
        if token is None or (rows := self._scope.value(token)) is None:
            return None
        if isinstance(rows, int) and not isinstance(rows, bool) and rows >= 1:
            return rows
        help = "write a whole number from 1 up, like `50`"
        self._scope.report("bad-count", f"{quote(token)} is not a count of rows", help, token)
        return None

    def _columns(self, part: str) -> tuple[str, ...]:
        if part not in self._parts:
            return ()
        _, given = self._parts[part]
        columns = []
        for token in [given] if isinstance(given, Token) else items_in(given):
            if (name := self._scope.name(token)) is None:
                continue
            if name in self._directed:
                message = f"{quote(name)} has a direction already"
                self._scope.report("duplicate", message, "name it once, in one list", token)
            self._directed.add(name)
            self._scope.require_direction(name, token)
            columns.append(name)
        return tuple(columns)
