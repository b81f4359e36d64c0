"""Small DMN files, as people write them."""

from xml.sax.saxutils import escape, quoteattr

import pandas as pd

import rulebridge as rb

NAMESPACE = "https://www.omg.org/spec/DMN/20191111/MODEL/"


def text(tag, feel, attributes=""):
    return f"<{tag}{attributes}><text>{escape(feel)}</text></{tag}>"


def literal(feel):
    return text("literalExpression", feel)


def typed(type):
    return f' typeRef="{type}"' if type else ""


def variable(name, type=""):
    return f"<variable name={quoteattr(name)}{typed(type)}/>"


def given(name, type=""):
    quoted = quoteattr(name)
    return f"<inputData id={quoted} name={quoted}>{variable(name, type)}</inputData>\n"


def table(heads, outputs, *rows, policy="FIRST"):
    """A head or an output is `name` or `name: type`, unless it is XML. Cells are split at `|`."""

    def head(spelt):
        feel, _, type = spelt.partition(": ")
        return f"<input>{text('inputExpression', feel, typed(type))}</input>"

    def output(spelt):
        name, _, type = spelt.partition(": ")
        return f"<output name={quoteattr(name)}{typed(type)}/>"

    def rule(spelt):
        tags = ["inputEntry"] * len(heads) + ["outputEntry"] * len(outputs)
        cells = (text(tag, cell.strip()) for tag, cell in zip(tags, spelt.split("|"), strict=True))
        return f"<rule>{''.join(cells)}</rule>\n"

    name, _, aggregation = policy.partition(": ")
    parts = [
        *(own if own.startswith("<") else head(own) for own in heads),
        *(own if own.startswith("<") else output(own) for own in outputs),
        *map(rule, rows),
    ]
    more = f' aggregation="{aggregation}"' if aggregation else ""
    return f'<decisionTable hitPolicy="{name}"{more}>{"".join(parts)}</decisionTable>'


def context(*entries):
    """Each entry is a name, or None for the result, and a box."""
    inner = (f"<contextEntry>{variable(n) if n else ''}{box}</contextEntry>" for n, box in entries)
    return f"<context>{''.join(inner)}</context>"


def decision(name, box, *required, inputs=(), id=None, has_variable=True):
    links = [("requiredDecision", own) for own in required]
    links += [("requiredInput", own) for own in inputs]
    needs = "".join(
        f"<informationRequirement><{tag} href={quoteattr(f'#{own}')}/></informationRequirement>"
        for tag, own in links
    )
    start = f"<decision id={quoteattr(id or name)} name={quoteattr(name)}>"
    return f"{start}{variable(name) if has_variable else ''}{needs}\n{box}</decision>\n"


def knowledge(name, parameters, box):
    formal = "".join(f'<formalParameter name="{own}"/>' for own in parameters)
    logic = f"<encapsulatedLogic>{formal}{box}</encapsulatedLogic>"
    return f'<businessKnowledgeModel name="{name}">{logic}</businessKnowledgeModel>\n'


def definitions(*nodes, attributes=""):
    return f'<definitions xmlns="{NAMESPACE}"{attributes}>\n{"".join(nodes)}</definitions>'


def read(*nodes, attributes="", **options):
    return rb.parse(definitions(*nodes, attributes=attributes), "dmn", **options)


def decided(rules, **row):
    """All that the rules give for one row, with None for what is missing."""
    frame = rules.decide([dict.fromkeys(rules.model.attribute) | row])
    cells = frame.iloc[0].items()
    return {n: None if not isinstance(v, list) and pd.isna(v) else v for n, v in cells}
