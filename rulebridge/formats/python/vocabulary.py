"""What the Python writer and reader share: names, and the normal form of helpers."""

import ast

from rulebridge.formats.checksums import checksum
from rulebridge.model import CLOSEST, FIRST, VOTE, Domain
from rulebridge.model.formulas import Function

#: Starts each further line of a long tag, and stands for one space.
CONTINUED = "@   "
TYPES = {Domain.NUMBER: "float", Domain.TEXT: "str", Domain.BOOLEAN: "bool", Domain.DATE: "date"}
#: The function that holds the rules. All others are helpers.
RULES_FUNCTION = {FIRST: "_decide", VOTE: "_votes", CLOSEST: "_scores"}
#: The helpers of a whole rule base that stand for the functions of rule text.
FUNCTIONS = {
    own: f"_{own}"
    for own in (Function.MIN, Function.MAX, Function.FLOOR, Function.ROUND, Function.IF_MISSING)
}
FUNCTIONS_OF_DATES = {
    Function.MIN: "_earliest",
    Function.MAX: "_latest",
    Function.DAYS: "_days",
    Function.YEARS: "_years",
}
#: The fields of a node that do not change what a function does.
_IGNORED = {"annotation", "returns", "type_comment", "kind", "ctx"}


def default_in(function: ast.FunctionDef) -> ast.expr | None:
    """The answer where no rule fires, if this helper gives it. A person may edit it."""
    if function.name == "_decide":
        for statement in function.body:
            match statement:
                case ast.If(_, [ast.Return(answer)]):
                    return answer
    return None


def helper_checksum(function: ast.FunctionDef) -> str:
    """It is blind to layout, comments, docstrings and annotations, and to the default."""
    default = default_in(function)

    def normal_form(node: object) -> str:
        if isinstance(node, list):
            return f"[{' '.join(normal_form(each) for each in node if not _is_idle(each))}]"
        if not isinstance(node, ast.AST):
            return ascii(node)
        if node is default:
            return "default"
        # Versions of Python differ in their fields, but only in some that are empty here.
        fields = [
            f"{name}={normal_form(value)}"
            for name, value in sorted(ast.iter_fields(node))
            if name not in _IGNORED and value is not None and value != []
        ]
        return f"{type(node).__name__}({' '.join(fields)})"

    return checksum(normal_form(function))


def _is_idle(node: object) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
    return False
