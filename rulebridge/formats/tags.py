"""Tags: comments in an export that carry what its code has no place for. They hold no logic.

    @target decision: {approve, decline}
    @attribute rating: poor < fair < good
    @let burden = debt / income
    @output reason: text
    @aim positive = decline, flag_share = 0.05
    @probability decline = logistic(score / 20)
    @costs [decline 4]
    @counted "3f9a1c2e"
    @expect decline when age = 17
    @rule locked minors [decline 12]

After the `@`, all but the last are rule text. Of a `@let`, only the name is read. A user's comment
that starts with `@` gets another.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from rulebridge._support.diagnostics import quote
from rulebridge.language.printer import print_counts, print_statement
from rulebridge.language.spelling import Misspelt, read, spell_rule_name
from rulebridge.model import (
    DEFAULT_NAME,
    Aim,
    Attribute,
    Costs,
    Counted,
    Counts,
    Decision,
    Expectation,
    Let,
    Model,
    Output,
    Rule,
    Step,
    Target,
)

_TOKEN = r'"(?:[^"\\]|\\.)*"|[^\s",\[\]]+'
_LET = re.compile(rf"\s*@let\s+({_TOKEN}) = ")
_OUTPUT = rf"output\s+(?:{_TOKEN}): (?:(?:number|text|boolean|date)\s*$|\{{|.* < )"
_DECLARATION = re.compile(rf"\s*@(?:(?:target|attribute|costs|counted|expect)\s|{_OUTPUT})")
_AIM = re.compile(r"\s*@aim\s+\w+\s*=")
_PROBABILITY = re.compile(rf"\s*@probability\s+({_TOKEN}) = logistic\(")
_EXPECTATION = re.compile(rf"\s*@expect\s+(?:({_TOKEN})\s*(?=,|\swhen\s|$))?")
_CAPTION = re.compile(rf"@rule(\s+locked\b)?(?:\s+({_TOKEN}))?\s*(?:\[(.*)\])?")

_Statement = Target | Attribute | Let | Output | Aim | Costs | Counted | Expectation


@dataclass(frozen=True)
class Caption:
    """What a `@rule` tag says."""

    name: str | None = None
    locked: bool = False
    counts: Counts = ()


def one_line(text: str) -> str:
    """Text that cannot end the line comment that it stands in."""
    return "".join(char if char.isprintable() else " " for char in text).rstrip()


def escaped(comments: Iterable[str]) -> list[str]:
    """A user's comments, so that none passes for a tag."""
    return [re.sub(r"^\s*(?=@)", r"\g<0>@", line) for line in comments]


def unescaped(comments: Iterable[str]) -> list[str]:
    return [re.sub(r"^(\s*)@@", r"\1@", line) for line in comments]


def declarations(model: Model) -> list[str]:
    """Comment lines with all tags but those of the rules, for the top of a file."""
    if not model.steps:
        return _declaring(model, [model.target, *model.attributes, *_closing_statements(model)])
    steps = (line for step in (*model.steps, model.main) for line in of_step(step, model))
    return [*of_attributes(model), *steps]


def of_attributes(model: Model) -> list[str]:
    return _declaring(model, model.attributes)


def of_step(step: Step, model: Model) -> list[str]:
    """The user's comments on a let or a decision, and its tags, to stand beside its code."""
    if isinstance(step, Let):
        return _declaring(model, [step])
    return [*escaped(step.remarks), *_declaring(model, [step.target, *_closing_statements(step)])]


def of_probability(decision: Decision, model: Model) -> list[str]:
    """For an export whose code may not work the probability out."""
    return [f"@{print_statement(decision.probability, model)}"] if decision.probability else []


def _closing_statements(decision: Decision) -> list[_Statement]:
    settings = decision.aim, decision.costs, decision.counted
    return [own for own in (*decision.outputs, *settings, *decision.expectations) if own]


def _declaring(model: Model, statements: Iterable[_Statement]) -> list[str]:
    lines = []
    for statement in statements:
        if isinstance(statement, Attribute | Let | Output | Expectation):
            lines += escaped(statement.comments)
        lines.append(f"@{print_statement(statement, model)}")
    return lines


def is_declaration(line: str) -> bool:
    return any(pattern.match(line) for pattern in (_DECLARATION, _LET, _AIM, _PROBABILITY))


def is_aim(line: str) -> bool:
    return bool(_AIM.match(line))


def is_probability(line: str) -> bool:
    return bool(_PROBABILITY.match(line))


def is_expectation(line: str) -> bool:
    return bool(_EXPECTATION.match(line))


def read_declarations(lines: Sequence[str]) -> tuple[str, list[int]]:
    """The rule text that comment lines declare, and where each line starts in it.

    Other lines become comments on the next declaration, unless that is a lone target. A formula,
    an aim's parts, and all of a test case but its class, are left out, since they need what only
    the code defines.
    """
    texts = [f"{_as_rule_text(line)}\n" for line in lines]
    return "".join(texts), list(accumulate(map(len, texts), initial=0))


def _as_rule_text(line: str) -> str:
    if let := _LET.match(line):
        return f"let {let[1]} = 0"
    if is_aim(line):
        return "aim min_rows = 1"
    if probability := _PROBABILITY.match(line):
        return f"probability {probability[1]} = logistic(0)"
    if case := _EXPECTATION.match(line):
        return f"expect {case[1] or 'missing'}"
    return line.strip()[1:] if is_declaration(line) else f"# {unescaped([line])[0]}"


def remarks(model: Decision, position: int, *, named: bool, counted: bool = False) -> list[str]:
    """The comment lines for one outcome: the user's, then a tag if the code lacks something.

    `named` and `counted` say that the code itself holds the name, and the counts.
    """
    outcome, name = model.outcomes[position], model.names[position]
    is_locked = isinstance(outcome, Rule) and outcome.locked
    lacks_counts = bool(outcome.counts) and not counted
    lacks_name = not named and name != DEFAULT_NAME
    lines = escaped(outcome.comments)
    if is_locked or lacks_counts or lacks_name:
        tag = "@rule locked " if is_locked else "@rule "
        tag += name if name == DEFAULT_NAME else spell_rule_name(name)
        lines.append(f"{tag} {print_counts(outcome.counts)}" if lacks_counts else tag)
    return lines


def read_caption(lines: Sequence[str]) -> tuple[Caption | None, list[str]]:
    """What the last `@rule` tag among comment lines says, and the user's own comments."""
    tags = [line.strip() for line in lines if line.split()[:1] == ["@rule"]]
    comments = unescaped(line for line in lines if line.strip() not in tags)
    if not tags:
        return None, comments
    match = _CAPTION.fullmatch(tags[-1])
    cells = [read(token) for token in re.findall(_TOKEN, match[3] or "")] if match else []
    rows = [n for n in cells[1::2] if isinstance(n, int | float)]
    if match is None or len(cells) != 2 * len(rows):
        help = 'write it like `@rule "late payer" [approve 3, decline 41]`, or delete it'
        raise Misspelt(f"cannot read the comment {quote(tags[-1])}", help)
    name = match[2]
    if name and name.startswith('"'):
        name = str(read(name))
    return Caption(name, bool(match[1]), tuple(zip(cells[::2], rows, strict=True))), comments


class Annotations:
    """The comment lines of a Prolog or CLIPS file: the user's, and tags for what the code lacks."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._position = {name: position for position, name in enumerate(model.names)}
        self.header, self.footer = escaped(model.header), escaped(model.footer)
        self.opening = _declaring(model, [model.target, *_closing_statements(model)])

    def attribute(self, attribute: Attribute, typed: bool) -> list[str]:
        """`typed` says that the code holds its domain."""
        has_more = attribute.values or attribute.range or attribute.scale or attribute.question
        if typed and not has_more:
            return escaped(attribute.comments)
        return _declaring(self._model, [attribute])

    def outcome(self, name: str) -> list[str]:
        return remarks(self._model, self._position[name], named=True)
