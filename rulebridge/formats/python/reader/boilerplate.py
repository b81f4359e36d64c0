"""The code around the rules of an export. It must still do what the exporter's does."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.module import Imported, Module, parameters, undefined
from rulebridge.formats.python.reader.syntax import Remarks, Unreadable, docstring, does_nothing
from rulebridge.formats.python.writer import export_python
from rulebridge.language import parse_model
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

#: The function that holds the rules.
HOME = {FIRST: "_decide", VOTE: "_votes", CLOSEST: "_scores"}
#: What does not change what a function does.
_IGNORED = {"annotation", "returns", "type_comment", "kind", "ctx"}
_EVERY_TYPE = "if n > 1 and t = a and b = true and d = 2024-01-01 then a"
#: With counts that fit no checksum, `predict_proba` raises an error.
_STALE_DEFAULT = 'otherwise b [b 1]\ncounted "00000000"'


@dataclass
class Original:
    """What the exporter writes under one policy, with and without a default."""

    modules: list[Module] = field(default_factory=list)
    shapes: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))
    #: Each line of its comments and docstrings.
    remarks: set[str] = field(default_factory=set)


@cache
def original(policy: Policy) -> Original:
    found = Original()
    for ending in (_STALE_DEFAULT, "", "otherwise b"):
        text = export_python(parse_model(f"policy {policy}\n{_EVERY_TYPE}\n{ending}"))
        found.modules.append(module := Module(ast.parse(text)))
        found.remarks.update(Remarks(text).texts(module.functions["predict"].lineno))
        found.remarks.update(docstring(module.tree))
        for name, function in module.functions.items():
            found.shapes[name].append(_shape(function, default_of(module, policy)))
    if policy is CLOSEST:
        # A person may delete the default, and leave the name `score`.
        decide = module.functions["_decide"]
        decide.body = [each for each in decide.body if not isinstance(each, ast.If)]
        found.shapes["_decide"].append(_shape(decide, None))
    return found


def default_of(module: Module, policy: Policy) -> ast.expr | None:
    """The answer where no rule fires, if it stands apart from the rules."""
    for statement in module.functions["_decide"].body if policy is not FIRST else ():
        match statement:
            case ast.If(_, [ast.Return(answer)]):
                return answer
    return None


def check(module: Module, policy: Policy) -> None:
    """Refuse a change to any of our functions, or to what a name in one of them stands for."""
    ours, home = original(policy), HOME[policy]
    kept = [function for name, function in module.functions.items() if name in ours.shapes]
    module.require_no_changes(*kept)
    for function in kept:
        if function.name == home:
            continue
        if (
            _shape(function, default := default_of(module, policy))
            not in ours.shapes[function.name]
        ):
            raise Unreadable(
                function,
                f"{quote(function.name)} is not as it was exported, which could change the answers",
                f"undo that change, and edit only the rules in {quote(home)}",
            )
        for node in _globals(function, default):
            meaning, theirs = ours.modules[0].meaning(node.id), module.meaning(node.id)
            if theirs is None:
                raise undefined(node)
            if _kind(theirs) != _kind(meaning):
                message = f"{quote(node.id)} no longer stands for what the exported code needs"
                raise Unreadable(node, message, "give your own definition or import another name")


def _kind(meaning: object) -> object:
    return meaning if isinstance(meaning, Imported) else isinstance(meaning, ast.expr) or ast.stmt


def _globals(function: ast.FunctionDef, skipped: ast.expr | None) -> Iterator[ast.Name]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in (*nodes, *parameters(function)) if isinstance(node, ast.arg)}
    apart = set(ast.walk(skipped)) if skipped else set()
    return (node for node in names if node.id not in own and node not in apart)


def _shape(node: object, skipped: ast.expr | None) -> object:
    if isinstance(node, list):
        return [_shape(each, skipped) for each in node if not does_nothing(each)]
    if not isinstance(node, ast.AST):
        return type(node), node
    if node is skipped:
        return None
    fields = (value for name, value in ast.iter_fields(node) if name not in _IGNORED)
    return type(node), [_shape(value, skipped) for value in fields]
