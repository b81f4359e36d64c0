"""The kinds of expression that dialects spell in several ways: tests, choices and fallbacks."""

from sqlglot import exp

from rulebridge.formats.sql.reader.nodes import TRUTH, Node, bare, called
from rulebridge.model import Op

OPS = {exp.EQ: Op.EQ, exp.NEQ: Op.NE, exp.LT: Op.LT, exp.LTE: Op.LE, exp.GT: Op.GT, exp.GTE: Op.GE}
_PREDICATES = {*OPS, exp.And, exp.Or, exp.Not, exp.In, exp.Between, exp.Is}
_PREDICATES |= {exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like, exp.ILike, exp.Escape}
_PREDICATES |= {exp.StartsWith, exp.EndsWith, exp.Contains}


def is_predicate(node: Node) -> bool:
    if type(node) is exp.Case:
        return TRUTH in node.meta
    return type(node) in _PREDICATES or called(node) in ("PREFIX", "SUFFIX")


def choices(node: Node) -> tuple[list[tuple[Node, Node]], Node] | None:
    """The WHENs and THENs of a CASE or an IF, and its ELSE."""
    if type(node) is exp.Case:
        whens = [(each.this, each.args["true"]) for each in node.args["ifs"]]
        return whens, node.args.get("default")
    if type(node) is exp.If:
        return [(node.this, node.args["true"])], node.args.get("false")
    if called(node) in ("IFF", "IIF") and len(node.expressions) == 3:
        return [(node.expressions[0], node.expressions[1])], node.expressions[2]
    return None


def decides(node: Node) -> bool:
    """Whether it has a CASE that works on one row."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.AggFunc | exp.Window))
    kinds = exp.Case, exp.If, exp.ArrayMax, exp.Values
    return any(isinstance(part, kinds) or called(part) in ("IFF", "IIF") for part in parts)


def results(node: Node) -> list[Node]:
    """Each THEN of a CASE or an IF, and its ELSE if it has one."""
    arms, otherwise = choices(node) or ([], None)
    return [*(then for _, then in arms), *([] if otherwise is None else [otherwise])]


def only_choice(node: Node) -> tuple[Node, Node, Node] | None:
    """The WHEN, THEN and ELSE of a searched CASE that has one WHEN, or of an IF."""
    node = bare(node)
    found = None if type(node) is exp.Case and node.this else choices(node)
    return (*found[0][0], found[1]) if found and len(found[0]) == 1 else None


def fallbacks(node: Node) -> list[Node]:
    """The arguments of COALESCE, under any of its names."""
    if type(node) is exp.Coalesce:
        return [node.this, *node.expressions]
    return node.expressions if called(node) == "ISNULL" and len(node.expressions) == 2 else []


def array_members(node: Node) -> list[Node] | None:
    """The members of `= ANY (ARRAY[..])` or `<> ALL (..)`, as PostgreSQL prints IN and NOT IN."""
    right = node.expression
    if (type(node), type(right)) in ((exp.EQ, exp.Any), (exp.NEQ, exp.All)):
        array = bare(right.this)
    elif type(node) is exp.NEQ and called(right) == "ALL" and len(right.expressions) == 1:
        array = bare(right.expressions[0])
    else:
        return None
    if type(array) is exp.Cast and array.to.sql("postgres") == "TEXT[]":
        array = bare(array.this)
    return array.expressions if type(array) is exp.Array else None


def is_clock(node: Node) -> bool:
    is_call = called(node) in ("NOW", "GETDATE")
    return is_call or type(node) in (exp.CurrentDate, exp.CurrentTimestamp)
