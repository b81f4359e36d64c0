"""A user's own jinja2 template, which sees the rules as plain data and has our quoting filters."""

from rulebridge.ast import Model
from rulebridge.ast.privacy import without_private_values
from rulebridge.exporters.custom.context import context_of
from rulebridge.exporters.custom.filters import filters_for
from rulebridge.exporters.custom.sandbox import render_file
from rulebridge.files import PathLike


def export_template(model: Model, template: PathLike) -> str:
    model = without_private_values(model)
    return render_file(template, context_of(model), filters_for(model))
