"""PMML 3 and 4: a RuleSetModel or a TreeModel that classifies, ours or another tool's."""

from rulebridge.formats.pmml.reader.fields import Fields, extensions
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.rule_set import add_rule_set
from rulebridge.formats.pmml.reader.schema import drop_our_comments, the_model
from rulebridge.formats.pmml.reader.tree import add_tree
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.xml_file import XmlFile, lines_of
from rulebridge.model import FIRST, Model, Policy, Value

__all__ = ["read_pmml"]


def read_pmml(source: Source) -> Model:
    file = XmlFile(source)
    root, draft, model = file.root, file.draft, the_model(file)
    drop_our_comments(root)
    draft.header += file.take_comments(root, inner=False)
    for header in root.findall("Header"):
        draft.header += file.take_comments(header)
        draft.header += [x for note in header.findall("Annotation") for x in lines_of(note.text)]
        file.declare((header, line) for line in extensions(header, "tag"))
    predicates = Predicates(Fields(file, model))
    policy: Policy
    if model.tag == "TreeModel":
        add_tree(predicates, model)
        policy, classes = FIRST, list[Value]()
    else:
        policy, classes = add_rule_set(predicates, file.one(model, "RuleSet"))
    draft.footer += [*file.take_comments(root), *extensions(root, "comment")]
    return draft.finish(policy, predicates.fields.target.name, classes)
