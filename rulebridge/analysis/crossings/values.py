"""The values that a rule base names, and those that come close to them."""

from collections.abc import Iterable, Iterator

from rulebridge._support.diagnostics import free_name
from rulebridge.analysis.crossings.gauges import formulas_of, predicate_of, tests_of
from rulebridge.model import (
    Attribute,
    Chain,
    Domain,
    Kind,
    Model,
    Relation,
    Row,
    Test,
    TextTest,
    Value,
    domain_of,
    values_in,
)
from rulebridge.model.formulas import Day, Number, parts_of


def is_continuous(attribute: Attribute) -> bool:
    return attribute.kind in (Kind.NUMBER, Kind.DATE)


def constants_of(chain: Chain) -> list[Value]:
    """The numbers and dates in the tests and the formulas."""
    tested = (value for test in tests_of(chain.steps) for value in values_in(test))
    parts = (part for _, formula in formulas_of(chain.steps) for part in parts_of(formula))
    values = [*tested, *(part.value for part in parts if isinstance(part, Number | Day))]
    return list(dict.fromkeys(v for v in values if domain_of(v) in (Domain.NUMBER, Domain.DATE)))


def texts_near(text: str) -> list[str]:
    """The text, and then what a careless engine would take for it."""
    return list(dict.fromkeys([text, text.swapcase(), f"{text} "]))


def texts_near_part(part: str) -> list[str]:
    """Text with `part` in each place, and then with something like it in each place."""
    as_pattern = "".join("x" if char in "%_.*?" else char for char in part)
    like = [part.swapcase(), as_pattern, part.replace("\\", ""), part[:-1], part[1:]]
    placed = [part, f"{part}~", f"~{part}", f"~{part}~", f"{part}~{part}", f"é😀{part}"]
    padded = [f"{part} ", f" {part}", f"{part}\n"]
    return [text for text in dict.fromkeys([*placed, *padded, *like]) if text]


def named_values(
    model: Model, name: str, row: Row, tests: Iterable[Test] | None = None
) -> list[Value]:
    """For an input that is no number or date. See `candidates`."""
    attribute, chain = model.attribute[name], model.chain
    if attribute.domain is not Domain.TEXT:
        return list(attribute.values) or [True, False]
    steps = chain.steps
    if tests is not None:
        tests = list(tests)
        steps = chain.before(test.attribute for test in tests)
    each = dict.fromkeys([*(tests or ()), *tests_of(steps)])
    texts = [text for test in each for text in _texts_for(chain, test, name, row)]
    values = dict.fromkeys([*attribute.values, *texts])
    return [*values, free_name("other", set(map(str, values)))]


def _texts_for(chain: Chain, test: Test, name: str, row: Row) -> Iterator[str]:
    predicate = predicate_of(chain, test)
    subjects = chain.giver[test.attribute].uses if predicate else (test.attribute,)
    if not any(_may_hold(chain, subject, name) for subject in subjects):
        return
    if isinstance(predicate, TextTest):
        yield from texts_near_part(predicate.text)
        return
    values: list[Value | None] = list(values_in(test))
    if isinstance(predicate, Relation):
        values = [value for other, value in row.items() if other != name]
        for subject in subjects:
            values += chain.attribute[subject].values
            if (giver := chain.giver.get(subject)) and isinstance(giver, Model):
                values += giver.given_by_outcomes(subject)
    for value in values:
        if type(value) is str and value:
            yield from texts_near(value)


def _may_hold(chain: Chain, subject: str, name: str) -> bool:
    """Whether the input is the subject, or an output may have copied it there."""
    if subject not in chain.giver:
        return subject == name
    return chain.attribute[subject].kind is Kind.TEXT and name in chain.inputs_of([subject])
