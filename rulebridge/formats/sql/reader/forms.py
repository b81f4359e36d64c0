"""What dialects spell in several ways, taken apart."""

from sqlglot import exp

from rulebridge.formats.sql.reader.nodes import Node, bare, called
from rulebridge.model import Op

OPS = {exp.EQ: Op.EQ, exp.NEQ: Op.NE, exp.LT: Op.LT, exp.LTE: Op.LE, exp.GT: Op.GT, exp.GTE: Op.GE}
PREDICATES = {*OPS, exp.And, exp.Or, exp.Not, exp.In, exp.Between, exp.Is}
PREDICATES |= {exp.NullSafeEQ, exp.NullSafeNEQ}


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
    functions = (called(each) for each in node.find_all(exp.Anonymous))
    return bool(node.find(exp.Case, exp.If, exp.ArrayMax, exp.Values)) or "IFF" in functions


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
