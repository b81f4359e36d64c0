"""The cells that compare their column with a name or a formula, or that test text or a list.

Such a cell becomes rule text: under `debt`, `> 0 and < 3 * income` is `debt > 0 and debt < 3 *
income`. Its parts are joined by `and` and `or`, and each has a sign or a verb of its own.
"""

import re

from rulebridge._support.diagnostics import quote
from rulebridge.formats.xlsx import NEGATED_TESTS
from rulebridge.formats.xlsx.cells import ANY, ENCLOSED, fold, straightened
from rulebridge.formats.xlsx.reader.conditions import (
    ANYTHING,
    COMPARING_WORDS,
    ConditionReader,
    without_feel,
)
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.syntax import checked_formula, formula_in
from rulebridge.language import print_condition
from rulebridge.language.spelling import RESERVED, Misspelt, spell
from rulebridge.model import Attribute, Condition, Kind, Op, map_tests, tests_in, values_in
from rulebridge.model.conditions import OneOf

_OPERATORS = {**{op.value: op for op in Op}, **COMPARING_WORDS, "not": Op.NE}
_OPERATOR = re.compile(rf"(?:([<>!]=|[<>=])|({'|'.join([*COMPARING_WORDS, 'not'])})\s)\s*", re.I)
#: Each verb, with the test of rule text that it stands for and whether it denies that.
_VERBS = {
    **{verb: (verb, False) for verb in NEGATED_TESTS},
    **{f"not {verb}": (verb, True) for verb in NEGATED_TESTS},
    **{denied: (verb, True) for verb, denied in NEGATED_TESTS.items()},
    "begins with": ("starts with", False),
}
_VERB = re.compile(rf"({'|'.join(_VERBS)})\s+(.+)".replace(" ", r"\s+"), re.I | re.S)
_TOKEN = re.compile(rf"{ENCLOSED}|[()]|(?P<join>(?<=\s)(?:and|or)(?=\s)|[,;])", re.I)
_BETWEEN = re.compile(r"between\s+(.+?)\s+and\s+(.+)", re.I | re.S)
_INTERVAL = re.compile(r"(?:in\s*)?([\[(\]])([^\[\]]+?)\.\.([^\[\]]+)([\])\[])", re.I)
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


class ComparisonReader:
    """Reads one column. What holds only values and bounds is left to a `ConditionReader`."""

    def __init__(self, plain: ConditionReader, names: Names) -> None:
        self._plain, self.values, self._names = plain, plain.values, names
        attribute = plain.values.attribute
        self._is_list = attribute is not None and attribute.is_list
        self._is_amount = attribute is not None and attribute.kind in (Kind.NUMBER, Kind.DATE)
        self._subject = spell(plain.values.name)
        self._has_rule_text = self._has_values = False
        self._cache: dict[str, Condition | str] = {}

    def read(self, text: str) -> Condition | str:
        """A condition, or rule text for one."""
        if text not in self._cache:
            self._cache[text] = self._rule_text(text.strip()) or self._plain_condition(text)
        return self._cache[text]

    def new_attribute(self) -> Attribute | None:
        """For a column that nothing declares, unless only the formulas in it can tell its type."""
        is_open = self._has_rule_text and not self._has_values
        return None if self.values.attribute or is_open else self.values.inferred_attribute()

    def _plain_condition(self, text: str) -> Condition:
        if self._is_list and fold(text) not in ANY:
            example = next(iter(self.values.values), 1)
            raise Misspelt(
                f"{quote(self.values.name)} is a list, and {quote(text)} is no test on one",
                f"write it like {quote(f'has {example}')} or {quote(f'does not have {example}')}, "
                "and join such tests with `and` or `or`",
            )
        condition = self._plain.read(text)
        if condition is ANYTHING:
            return condition
        if self.values.attribute is None:
            for value in (value for test in tests_in(condition) for value in values_in(test)):
                self.values.record(value)
                self._has_values = True
        return map_tests(condition, lambda test: test.shortest if isinstance(test, OneOf) else test)

    def _rule_text(self, text: str) -> str | None:
        if re.fullmatch(r"[<>=]*\s*[-\d.]*", text) or fold(text) in (*ANY, "missing"):
            return None
        if not self._is_list and "`" in text and self.values.listed(text) is not None:
            return None
        pieces, joins = _split(_as_bounds(straightened(without_feel(text))))
        tests = [self._test(piece, is_alone=not joins) for piece in pieces]
        if not any(tests):
            return None
        if {",", ";"} & set(joins):
            message = "in a cell like this, a comma could mean `and` or `or`"
            raise Misspelt(message, "write the word, and give each part its own sign or verb")
        self._has_rule_text = True
        first, *others = (
            test or self._plain_piece(piece) for test, piece in zip(tests, pieces, strict=True)
        )
        return first + "".join(f"\n{join} {test}" for join, test in zip(joins, others, strict=True))

    def _plain_piece(self, piece: str) -> str:
        if not self._is_list and not re.match(r"(?i)[<>=!]|(is |not |is not )?missing$", piece):
            message = f"{quote(piece)} could stand alone, or go with the sign or verb beside it"
            raise Misspelt(message, 'give it its own, like `= "a"`, `> 5` or `ends with "a"`')
        return f"({print_condition(self._plain_condition(piece), self._names.by_folded.values())})"

    def _test(self, piece: str, *, is_alone: bool) -> str | None:
        """The rule text for a part of a cell, unless that is only a value or a bound."""
        if match := _VERB.fullmatch(piece):
            verb, is_denied = _VERBS[fold(match[1])]
            if verb == "has" and self._is_list:
                value = spell(self.values.read_alone(match[2]), quoted=not self.values.values)
                return f"{'not ' * is_denied}{self._subject} has {value}"
            if verb != "has" and re.fullmatch(ENCLOSED, match[2]):
                return f"{'not ' * is_denied}{self._subject} {verb} {match[2]}"
        sign = _OPERATOR.match(piece)
        op = _OPERATORS[(sign[1] or sign[2]).lower()] if sign else Op.EQ
        if (
            not (sign or is_alone)
            or (operand := self._operand(piece[sign.end() if sign else 0 :], sign and op)) is None
        ):
            return None
        return f"{self._subject} {op} {operand}"

    def _operand(self, text: str, op: Op | None) -> str | None:
        """The text of a formula, if that is what stands after the sign."""
        if re.fullmatch(r"[-\d.]*", text) or text.lower() in (*RESERVED, "null"):
            return None
        if any(token[0] == "`" for token in re.findall(ENCLOSED, text)):
            return checked_formula(text)
        is_bound = op not in (None, Op.EQ, Op.NE)
        if not (self._is_amount or (is_bound and self.values.attribute is None)):
            return None
        known, formula = self._names.by_folded, formula_in(text)
        if formula is None:
            if fold(text) in known:
                return self._names.reference(text)
            return checked_formula(text) if op and self._mentions_name(text) else None
        words = [word for word in formula.words if word != "null"]
        # Under a declared number, a word after a sign can only be a name.
        is_sure = op is not None and (formula.is_arithmetic or (self._is_amount and bool(words)))
        if not (is_sure or self._mentions_name(text)):
            return None
        if formula.is_one_token and words and text[0] != '"':
            return self._names.reference(words[0])
        return formula.text

    def _mentions_name(self, text: str) -> bool:
        known, folded = self._names.by_folded, fold(text)
        if folded in known or any(word in known for word in _WORD.findall(folded)):
            return True
        return " " in folded and any(" " in name and name in folded for name in known)


def _as_bounds(text: str) -> str:
    """`between a and b` and `[a..b)` as two bounds."""
    if match := _BETWEEN.fullmatch(text):
        return f">= {match[1]} and <= {match[2]}"
    if match := _INTERVAL.fullmatch(text):
        low, high = Op.GE if match[1] == "[" else Op.GT, Op.LE if match[4] == "]" else Op.LT
        return f"{low} {match[2]} and {high} {match[3]}"
    return text


def _split(text: str) -> tuple[list[str], list[str]]:
    """The parts of a cell, and the words or commas between them, outside quotes and brackets."""
    pieces, joins = [], []
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token["join"] and depth == 0:
            pieces.append(text[start : token.start()].strip())
            joins.append(token[0].lower())
            start = token.end()
    return [*pieces, text[start:].strip()], joins
