"""The findings of `check` on the directions of an `aim` line."""

from collections.abc import Iterator

from rulebridge._support.diagnostics import listing, quote
from rulebridge.analysis.check.findings import Remark
from rulebridge.analysis.logic.monotone import Aspect, Break, Direction
from rulebridge.analysis.wording import answer_text
from rulebridge.language.printer import print_result
from rulebridge.model import Model
from rulebridge.runtime import Decisions

_AT = ("aim", 0)
_WORDS = {1: "increasing", -1: "decreasing"}


def directions(model: Model, effort: float) -> Iterator[Remark]:
    """Those of the main decision: a finding for each that is broken, and notes on the others."""
    assert model.aim is not None
    proven = []
    for column, sign in model.aim.directions.items():
        direction = Direction(model, column, sign, effort)
        claim = f"{quote(column)} is {_WORDS[sign]}"
        if direction.is_proven:
            proven.append(claim if column in model.inputs else f"{quote(column)} is not read")
        elif found := direction.find_break():
            yield _broken(model, column, sign, found)
        else:
            message = (
                f"undecided whether {claim}: there is no proof, and no rows were found against it"
            )
            help = "raise `--effort`, or let each rule and term move that way by itself"
            yield Remark("undecided", _AT, message, help, is_note=True)
    if proven:
        message = f"proven: {listing(proven, len(proven))}"
        yield Remark("proven", _AT, message, _extent(model), is_note=True)


def _extent(model: Model) -> str:
    """What a proof covers."""
    rows = "on any two rows that have a value in the column, and differ only there"
    if model.probability is not None:
        return f"this holds for the answer and its probability, {rows}"
    if any(outcome.counts for outcome in model.outcomes):
        return f"this holds for the answer, though not for probabilities from counts, {rows}"
    return f"this holds for the answer, {rows}"


def _broken(model: Model, column: str, sign: int, found: Break) -> Remark:
    decisions = Decisions.of_rows(model, [found.low, found.high])
    if found.aspect is Aspect.PROBABILITY:
        assert model.positive is not None
        shares = decisions.probabilities().iloc[:, model.target.classes.index(model.positive)]
        low, high = (f"{share:.6g}" for share in shares)
        effect = f"the probability of {quote(model.positive)} from {low} to {high}"
    else:
        low, high = map(answer_text, decisions.values()[model.chain.main.name])
        effect = f"{quote(model.name)} from {low} to {high}"
    rise = f"from {print_result(found.low[column])} to {print_result(found.high[column])}"
    message = f"{quote(column)} should be {_WORDS[sign]}, but raising it {rise} changes {effect}"
    deciding: list[int] = []
    if found.aspect is not Aspect.PROBABILITY and not model.policy.is_collecting:
        deciding = [p for p in decisions.positions.tolist()[::-1] if 0 <= p < len(model.outcomes)]
    return Remark(
        "direction",
        _AT,
        message,
        "correct the rules or terms that these two rows meet, or take the column out of this line",
        found.low,
        tuple(dict.fromkeys(deciding)),
        raised=found.high,
    )
