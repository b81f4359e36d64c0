"""A user's own jinja2 template, which sees the rules as plain data and has our quoting filters."""

from rulebridge._support.files import PathLike
from rulebridge.formats.template.context import context_of
from rulebridge.formats.template.filters import filters_for
from rulebridge.formats.template.sandbox import render_file
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Support
from rulebridge.model.privacy import without_private_values

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def export_template(model: Model, template: PathLike) -> str:
    _SUPPORT.require(model, "a template of your own")
    model = without_private_values(model)
    return render_file(template, context_of(model), filters_for(model))
