"""DMN 1.3: a requirements graph of decision tables and FEEL expressions, with its diagram."""

from rulebridge._support.templating import render
from rulebridge.formats.dmn.decimals import computes
from rulebridge.formats.dmn.vocabulary import NOTES
from rulebridge.formats.dmn.writer.diagram import HEIGHT, WIDTH, Diagram
from rulebridge.formats.dmn.writer.graph import Graph
from rulebridge.formats.dmn.writer.names import key_of
from rulebridge.model import ALL, Model
from rulebridge.model.derived import written_names


def export_dmn(model: Model, *, name: str | None = None) -> str:
    key = key_of(name or model.target.name)
    graph = Graph(model, key)
    return render(
        "dmn/definitions.j2",
        graph=graph,
        write=graph.write,
        key=key,
        inputs={node.id for node in graph.inputs},
        title=name or graph.decisions[-1].name,
        header=[*model.header, *_notes(model, graph)],
        diagram=Diagram({node.id: node.needs for node in (*graph.decisions, *graph.inputs)}),
        width=WIDTH,
        height=HEIGHT,
    )


def _notes(model: Model, graph: Graph) -> list[str]:
    decisions = model.chain.decisions
    used = {name for step in model.chain.steps for name in written_names(step.uses)}
    used.update(own.name for own in decisions if own.probability)
    applies = {
        "decimals": computes(model),
        "rounding": graph.write.rounds,
        "lists": any(own.policy is ALL and own.default is None for own in decisions),
        "paths": any(g.name in used for own in decisions if own.outputs for g in own.gives),
    }
    return [note for topic, note in NOTES.items() if applies[topic]]
