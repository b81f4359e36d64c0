"""Running a template that we did not write, and putting its mistakes in the user's words."""

import dataclasses
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, quote, shorten, suggest
from rulebridge._support.files import PathLike, read_text
from rulebridge._support.templating import SETTINGS
from rulebridge.model.rule_base import RECOUNT, STALE_COUNTS

MAX_TEMPLATE = 10**6
MAX_OUTPUT = 200 * 10**6

#: What jinja2 calls, in a traceback, a template that it was given as a string.
_FRAME = "<template>"


class _Refusal(RulebridgeError):
    """The template's own verdict on the rules, which is no mistake in it."""


class _UnknownError(jinja2.UndefinedError):
    def __init__(self, name: object, owner: object) -> None:
        super().__init__(str(name))
        self.name, self.owner = name, owner


class _Unknown(jinja2.StrictUndefined):
    """Fails with the name and its owner, from which a better name can be suggested."""

    __slots__ = ()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        name, owner = self._undefined_name, self._undefined_obj
        if self._undefined_hint is None and (owner is missing or dataclasses.is_dataclass(owner)):
            self._undefined_exception = lambda _: _UnknownError(name, owner)  # type: ignore[assignment]


def render_file(
    path: PathLike,
    context: Mapping[str, Any],
    filters: Mapping[str, Callable[..., Any]],
    needs: Mapping[str, Sequence[str]],
) -> str:
    """`needs` has each part that the template must not overlook, with the names that show it."""
    advice = "save it with the encoding UTF-8"
    source = read_text(path, limit=MAX_TEMPLATE, advice=advice).removeprefix("\ufeff")
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.FunctionLoader(_no_other_file), undefined=_Unknown, **SETTINGS
    )
    environment.filters.update(filters)
    environment.globals["refuse"] = _refuse
    try:
        template = environment.from_string(source)
        if needs:
            _require_names(environment.parse(source), needs)
        return _output(template, context)
    except _Refusal as refusal:
        raise RulebridgeError(f"{path} refuses these rules: {refusal}") from None
    except Exception as error:  # a template can make Python raise anything
        cause = _explained(error, environment, context)
        raise RulebridgeError(_located(cause, _line(error), path, source)) from None


def _require_names(tree: nodes.Template, needs: Mapping[str, Sequence[str]]) -> None:
    own = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    used = meta.find_undeclared_variables(tree) - own
    for part, names in needs.items():
        if used.isdisjoint(names):
            raise RulebridgeError(
                f"these rules have {part}, which the template would leave out",
                f"make it use {' or '.join(map(quote, names))}, or export to python or javascript",
            )


def _output(template: jinja2.Template, context: Mapping[str, Any]) -> str:
    output, stream = bytearray(), template.generate(context)
    for piece in stream:
        try:
            output += piece.encode()
            if len(output) > MAX_OUTPUT:
                raise RulebridgeError(
                    f"the output is larger than the limit of {MAX_OUTPUT // 10**6:,} MB",
                    "look for a loop that writes too much",
                )
        except ValueError as error:
            # Raised inside the template, the error gets the line that it has reached.
            stream.throw(error)  # type: ignore[attr-defined]
    return output.decode()


def _refuse(reason: str, help: str = "change the rules, or use another template") -> NoReturn:
    raise _Refusal(str(reason), str(help))


def _no_other_file(name: str) -> NoReturn:
    raise RulebridgeError(
        f"a template cannot read another file, such as {quote(name)}", "copy its text into this one"
    )


def _explained(
    error: Exception, environment: jinja2.Environment, context: Mapping[str, Any]
) -> RulebridgeError:
    if unknown := re.match(r"No filter named '(.*?)'", str(error)):
        help = suggest(unknown[1], environment.filters, "filters")
        return RulebridgeError(f"there is no filter {quote(unknown[1])}", help)
    match error:
        case RulebridgeError():
            return error
        case jinja2.UndefinedError(message=message) if message == STALE_COUNTS:
            return RulebridgeError(STALE_COUNTS, RECOUNT)
        case _UnknownError(name=name, owner=owner) if dataclasses.is_dataclass(owner):
            help = suggest(name, (field.name for field in dataclasses.fields(owner)), "fields")
            noun = type(owner).__name__.lower()
            return RulebridgeError(f"this {noun} has no field {quote(name)}", help)
        case _UnknownError(name=name):
            help = suggest(name, [*context, "refuse"], "names")
            return RulebridgeError(f"there is no name {quote(name)}", help)
        case jinja2.TemplateSyntaxError():
            return RulebridgeError(str(error.message), "correct the jinja2 syntax here or above")
        case SecurityError():
            return RulebridgeError(
                f"the sandbox forbids this: {error}",
                "read only documented fields, and keep what changes in a `namespace()`",
            )
        case RecursionError():
            return RulebridgeError(
                "the template nests or calls itself too deeply",
                "give each recursive macro a case in which it stops",
            )
    return RulebridgeError(
        shorten(str(error), 300) or type(error).__name__,
        "check the values that the template uses here",
    )


def _line(error: Exception) -> int | None:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return error.lineno
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == _FRAME]
    return lines[-1] if lines else None


def _located(cause: RulebridgeError, line: int | None, path: PathLike, source: str) -> str:
    lines = dict(enumerate(LINE_END.split(source), start=1))
    if line is None or line not in lines:
        return f"{path}: {cause}"
    message, _, help = str(cause).rpartition("\nhelp: ")
    shown = "".join(char if char.isprintable() else " " for char in lines[line].strip())
    return f"{path}, line {line}: {message}\n  {shorten(shown, 120)}\nhelp: {help}"
