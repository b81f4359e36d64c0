"""Prolog: a clause for each rule, in the syntax that SWI-Prolog and GNU Prolog share."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.templating import render
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.prolog.vocabulary import (
    CHAIN,
    EDITABLE,
    RULES,
    TOKEN,
    helper_checksum,
    is_comment,
    normal_form,
)
from rulebridge.formats.prolog.writer.conclusions import Conclusion, Conclusions
from rulebridge.formats.prolog.writer.goals import Prolog
from rulebridge.formats.prolog.writer.prefix import Fenced, prefix_of, with_prefix
from rulebridge.formats.writing.dialogue import instructions, refuse_line_ends
from rulebridge.formats.writing.writer import sample_model
from rulebridge.model import CLOSEST, FIRST, Model, OneOf, tests_in

__all__ = ["GNU_INTEGERS", "Prolog", "export_prolog"]

#: GNU Prolog's whole numbers lie below this.
GNU_INTEGERS = 2**60
#: GNU Prolog's compiler has room for over twice this much. What a clause takes of it grows
#: with the square of its tests.
_COMPILER_ROOM = 3000
#: About how many tokens a test has, and the most that one compiled clause of a chain may have.
_TOKENS_IN_TEST, _TOKENS_IN_CLAUSE = 13, 400


class _Variant(NamedTuple):
    """All that settles which helpers a file has."""

    is_chain: bool
    #: The policies, and the helpers of formulas.
    needs: frozenset[str]
    #: Only an interactive file has them.
    instructions: tuple[str, ...]
    #: Whether the dialogue has an attribute with a question.
    asks: bool
    large: bool


def export_prolog(model: Model, *, interactive: bool = False, name: str | None = None) -> str:
    prefix = prefix_of(name)
    _refuse_long_classes(model)
    lines = tuple(instructions(model)) if interactive else ()
    if interactive:
        refuse_line_ends(Prolog(model))
    asks = interactive and any(attribute.question is not None for attribute in model.attributes)
    written = _classifier if model.is_classifier else _rule_base
    code = with_prefix(written(model, prefix, lines, asks), prefix)
    # SWI-Prolog otherwise reads the file in the locale's encoding. GNU Prolog has bytes only.
    encoding = ":- if(current_prolog_flag(dialect, swi)).\n:- encoding(utf8).\n:- endif.\n\n"
    return code if code.isascii() else encoding + code


def _refuse_long_classes(model: Model) -> None:
    """GNU Prolog would skip the clause that has one, and answer from the others."""
    for decision in model.decisions:
        for label in (value for given in decision.gives for value in given.values):
            if isinstance(label, int) and abs(label) >= GNU_INTEGERS:
                raise RulebridgeError(
                    f"GNU Prolog cannot read the class {label}", "write the classes in quotes"
                )


def _classifier(model: Model, prefix: str, instructions: tuple[str, ...], asks: bool) -> str:
    needs = frozenset([model.policy_in_effect])
    variant = _Variant(False, needs, instructions, asks, _too_large_to_compile(model))
    return _rendered(model, variant, _checksums(variant, prefix).lines())


def _rule_base(model: Model, prefix: str, instructions: tuple[str, ...], asks: bool) -> str:
    written = Conclusions(model)
    sizes = [
        len(TOKEN.findall(with_prefix(" ".join([*clause.arguments, *clause.goals]), "")))
        for conclusion in written.conclusions
        for predicate in conclusion.predicates
        for clause in predicate.clauses
    ]
    room = sum((size / _TOKENS_IN_TEST + 2) ** 2 for size in sizes) + _declared_values(model)
    large = room > _COMPILER_ROOM or max(sizes) > _TOKENS_IN_CLAUSE
    variant = _Variant(True, frozenset(written.needs), instructions, asks, large)
    return _rendered(model, variant, _checksums(variant, prefix).lines(), written.conclusions)


def _rendered(
    model: Model, variant: _Variant, checksums: list[str], conclusions: Sequence[Conclusion] = ()
) -> str:
    write = Fenced(model)
    context = {**variant._asdict(), "checksums": checksums, "is_graded": CLOSEST in variant.needs}
    if not variant.is_chain:
        return write.render("prolog", **context)
    template = "prolog/chain/base.j2"
    return render(template, model=model, write=write, conclusions=conclusions, **context)


@lru_cache(maxsize=64)
def _checksums(variant: _Variant, prefix: str) -> Checksums:
    policy = next((own for own in RULES if own in variant.needs), FIRST)
    code = _rendered(sample_model(policy), variant, ["none"])
    tokens = TOKEN.findall(with_prefix(code, prefix))
    comments = [token.lstrip("%").strip() for token in tokens if is_comment(token)]
    clauses = _helpers(token for token in tokens if not is_comment(token))
    helpers = (pair for pair in clauses if pair[0].removeprefix(prefix) not in EDITABLE)
    return Checksums.of(CHAIN if variant.is_chain else policy, helpers, comments)


def _helpers(tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The name and the checksum of each clause in our own code."""
    guards: list[str] = []
    clause: list[str] = []
    for token in tokens:
        clause.append(token)
        if token != ".":
            continue
        name, code = _indicator(clause), normal_form(clause)
        clause = []
        if name == ":- if":
            guards.append(code)
        elif name == ":- else":
            guards[-1] += code
        elif name == ":- endif":
            guards.pop()
        elif name != ":- dynamic":
            yield name, helper_checksum(guards, code)


def _indicator(clause: Sequence[str]) -> str:
    """Such as `classify/2`, or `:- initialization` for a directive."""
    if clause[0] == ":-":
        return f":- {clause[1]}"
    arity = depth = 0
    for token in clause[1:]:
        if token in ("(", "\\+(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if depth == 0:
            break
        if depth == 1 and (token == "," or arity == 0):
            arity += 1
    return f"{clause[0]}/{arity}"


def _too_large_to_compile(model: Model) -> bool:
    rules = [
        [test for condition in model.conditions_of(position) for test in tests_in(condition)]
        for position in range(len(model.rules))
    ]
    values = sum(len(test.values) for tests in rules for test in tests if isinstance(test, OneOf))
    values += _declared_values(model)
    return values + sum((len(tests) + 1) ** 2 for tests in rules) > _COMPILER_ROOM


def _declared_values(model: Model) -> int:
    return sum(len(a.values) + 1 for a in model.attributes) + len(model.target.classes)
