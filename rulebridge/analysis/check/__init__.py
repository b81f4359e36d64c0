"""`check`: what logic proves to be wrong with rules, and what rows show to be."""

from bisect import bisect_right

from rulebridge._support.diagnostics import LINE_END
from rulebridge.analysis.check.evidence import (
    failed_expectations,
    notes_on_counts,
    on_data,
    target_as_input,
)
from rulebridge.analysis.check.findings import Finding, Findings, Remark
from rulebridge.analysis.check.flaws import flaws
from rulebridge.analysis.logic import budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.language import parse_model
from rulebridge.language.document import Document
from rulebridge.model import CLOSEST, FIRST, VOTE, Support, same_ranks
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table, as_frame

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def check(rules: RuleSet, data: Table | None = None, *, effort: float = 1) -> Findings:
    """Find rules that do nothing, ties, rows with no answer and failed `expect` lines.

    With `data`, also rules that it never uses, stale counts and undeclared values. `effort`
    multiplies the work that may go into proofs.
    """
    model, text = model_of(rules), str(rules)
    _SUPPORT.require(model, "`check`")
    remarks = [] if data is None else list(on_data(model, as_frame(data, model)))
    proven = [each for each in flaws(model, budget_for(effort)) if not _settles_ties(rules, each)]
    dead = {remark.at for remark in proven if remark.code in ("impossible", "shadowed")}
    remarks = [each for each in remarks if each.code != "unused" or each.at not in dead]
    remarks = [*proven, *failed_expectations(model), *notes_on_counts(model), *remarks]

    for caveat in rules.caveats:
        message = f"undecided for the file that these rules come from: {caveat}"
        help = "only the rules were checked; `verify --file` runs the file"
        remarks.append(Remark("undecided", ("rule", 0), message, help, is_note=True))

    document, line_ends = Document(text), [end.start() for end in LINE_END.finditer(text)]
    if not document.declares_attributes:
        remarks += target_as_input(model)
    placed = []
    for remark in remarks:
        span, (kind, position) = document.span(*remark.at), remark.at
        related = [model.names[other] for other in remark.related]
        if kind == "rule" and remark.code not in ("gap", "undecided"):
            related.insert(0, model.names[position])
        finding = Finding(
            remark.code,
            related[0] if related else None,
            tuple(related[1:]),
            bisect_right(line_ends, span.start) + 1,
            remark.message,
            remark.help,
            remark.witness,
        )
        placed.append((finding, span, remark.is_note))
    return Findings(text, placed)


def _settles_ties(rules: RuleSet, remark: Remark) -> bool:
    """Whether a rule that looks redundant is needed for the order of the classes.

    Without a `target` line, classes rank by their first mention, and that rank settles ties.
    """
    model, (_, position) = rules.model, remark.at
    if remark.code != "redundant" or not model.policy.is_weighted or len(model.outcomes) < 2:
        return False
    rule, earlier = model.rules[position], {own.label for own in model.rules[:position]}
    if {rule.label, *dict(rule.counts)} <= earlier:
        return False
    without = parse_model(Document(str(rules)).remove(position))
    if same_ranks(model, without):
        return False
    contrast = Contrast(model, without)
    return contrast.circuit.possible([contrast.differ]) is not False
