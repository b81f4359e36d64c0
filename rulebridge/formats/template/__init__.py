"""A user's own jinja2 template, which sees the rules as plain data and has our quoting filters."""

from rulebridge._support.files import PathLike
from rulebridge.formats.template.context import context_of
from rulebridge.formats.template.filters import filters_for
from rulebridge.formats.template.sandbox import render_file
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Let, Model, Support
from rulebridge.model.privacy import without_private_values

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)


def export_template(model: Model, template: PathLike) -> str:
    _SUPPORT.require(model, "a template of your own")
    model = without_private_values(model)
    return render_file(template, context_of(model), filters_for(model), _needs(model))


def _needs(model: Model) -> dict[str, tuple[str, ...]]:
    """What a template for a plain classifier would overlook, and the names that show each part."""
    needs: dict[str, tuple[str, ...]] = {}
    if len(model.decisions) > 1:
        needs["several decisions"] = ("steps", "decisions")
    if not model.picks_a_class:
        needs["a number or a list for an answer"] = ("steps", "decisions")
    if model.probability is not None:
        needs["a `probability` line"] = ("steps", "decisions")
    if any(isinstance(step, Let) for step in model.chain.steps):
        needs["formulas"] = ("steps", "lets")
    if model.outputs:
        needs["outputs"] = ("steps", "decisions", "outputs")
    return needs
