"""Predicates, which are true, false or unknown."""

from collections.abc import Sequence

from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.expressions import OPS, Expressions, asking, connect
from rulebridge.formats.pmml.reader.schema import PREDICATES, content
from rulebridge.formats.pmml.reader.values import items
from rulebridge.formats.reading.absorption import both, either
from rulebridge.model import Condition, Missing, Op
from rulebridge.model.tidy import ALWAYS, NEVER

_PREDICATES = frozenset(PREDICATES.split())


class Predicates(Expressions):
    def of(self, holder: Element) -> Element:
        """The predicate of a rule or a node."""
        found = [child for child in holder.children if child.tag in _PREDICATES]
        if len(found) != 1:
            help = "give it one, and join tests with a CompoundPredicate"
            raise self.file.error(holder, f"this {holder.tag} has {len(found)} predicates", help)
        return found[0]

    def truth(self, predicate: Element, wanted: bool | None) -> Condition:
        """Where a predicate is true, false, or (for None) unknown."""
        file = self.file
        if predicate.tag in ("True", "False"):
            self.step(predicate)
            return ALWAYS if predicate.tag == str(wanted) else NEVER
        if predicate.tag == "CompoundPredicate":
            return self._compound(predicate, wanted)
        name = file.needed(predicate, "field")
        if predicate.tag == "SimpleSetPredicate":
            op = Op.EQ if self._operator(predicate, "isIn", "isNotIn") == "isIn" else Op.NE
            texts = items(file, file.one(predicate, "Array"))
        elif (word := self._operator(predicate, *OPS, "isMissing", "isNotMissing")) in OPS:
            op, texts = OPS[word], [file.needed(predicate, "value")]
        else:
            test = Missing("", wanted != (word == "isMissing"))
            return NEVER if wanted is None else self.field(name, test, predicate)
        return self.field(name, asking(self.test(name, op, texts, predicate), wanted), predicate)

    def _operator(self, predicate: Element, *choices: str) -> str:
        attribute = "operator" if predicate.tag == "SimplePredicate" else "booleanOperator"
        self.file.needed(predicate, attribute)
        return self.file.choice(predicate, attribute, *choices)

    def _compound(self, predicate: Element, wanted: bool | None) -> Condition:
        word, parts = self._operator(predicate, "and", "or", "xor", "surrogate"), content(predicate)
        if not parts:
            raise self.file.error(predicate, "this CompoundPredicate is empty", "give it tests")
        if word == "xor":
            return self._odd(parts, wanted)
        if word != "surrogate":
            return connect(word, parts, wanted, self.truth)
        if wanted is None:
            return both(self.truth(part, None) for part in parts)
        # The first part that is not unknown decides.
        return either(
            both([*(self.truth(earlier, None) for earlier in parts[:n]), self.truth(part, wanted)])
            for n, part in enumerate(parts)
        )

    def _odd(self, parts: Sequence[Element], wanted: bool | None) -> Condition:
        """`xor`. Taken by halves, it grows with the square of its length and no faster."""
        if wanted is None or len(parts) == 1:
            return either(self.truth(part, wanted) for part in parts)
        left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        return either(
            both([self._odd(left, first), self._odd(right, first != wanted)])
            for first in (True, False)
        )
