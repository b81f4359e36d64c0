"""The code around the rules of an export. It must be as it was exported."""

import ast
import builtins
from collections.abc import Container, Iterator

from rulebridge._support.diagnostics import quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.reader.module import Imported, Module, parameters, undefined
from rulebridge.formats.python.reader.syntax import Unreadable
from rulebridge.formats.python.vocabulary import RULES_FUNCTION, default_in, helper_checksum
from rulebridge.formats.reading.helpers import checksums_of_0_3
from rulebridge.model import Policy


def checksums_in(module: Module, policy: Policy) -> Checksums:
    match module.constants.get("_CHECKSUMS"):
        case ast.Constant(str(text)):
            return Checksums.read(text)
    return checksums_of_0_3("python", policy)


def check_helpers(
    module: Module, policy: Policy, checksums: Checksums, trusted: Container[str]
) -> None:
    """Refuse a change to any of our functions, or to what a name in one of them stands for.

    The reader takes the functions in `trusted` by their names, so they must be ours too.
    """
    home = RULES_FUNCTION[policy]
    helpers = [
        function
        for name, function in module.functions.items()
        if name != home and (name in checksums.helpers or name in trusted)
    ]
    module.require_no_changes(module.functions[home], *helpers)
    for function in helpers:
        if helper_checksum(function) not in checksums.helpers.get(function.name, ()):
            raise Unreadable(
                function,
                f"{quote(function.name)} is not as it was exported, which could change the answers",
                f"undo that change, and edit only the rules in {quote(home)}",
            )
        for node in _global_names(function):
            if module.meaning(node.id) is None:
                raise undefined(node)
            if not _is_as_exported(node.id, module, checksums, home):
                message = f"{quote(node.id)} no longer stands for what the exported code needs"
                raise Unreadable(node, message, "give your own definition or import another name")


def _is_as_exported(name: str, module: Module, checksums: Checksums, home: str) -> bool:
    """Whether a name that a helper uses is still the same import, a function, or a constant."""
    for path in checksums.imports:
        if path.endswith(f".{name}"):
            return module.meaning(name) == Imported(path)
    if name in checksums.helpers or name == home:
        return name in module.functions
    if hasattr(builtins, name):
        return module.meaning(name) == Imported(f"builtins.{name}")
    return name in module.constants


def _global_names(function: ast.FunctionDef) -> Iterator[ast.Name]:
    """Those that a helper reads, apart from any in the default."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in (*nodes, *parameters(function)) if isinstance(node, ast.arg)}
    default = default_in(function)
    in_default = set(ast.walk(default)) if default else set()
    return (node for node in names if node.id not in local and node not in in_default)
