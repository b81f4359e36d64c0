"""The names of an export's fields, which share one scope."""

from rulebridge.formats.writing.writer import claim
from rulebridge.model import Domain, Inline, Let, Model, Value
from rulebridge.model.formulas import Reference

#: JPMML does not load a model with more input fields, or more output fields.
MAX_FIELDS = 1000


class Fields:
    """Attributes and lets keep their names."""

    def __init__(self, model: Model) -> None:
        lets = [step.name for step in model.steps if isinstance(step, Let)]
        self._taken = {*model.attribute, *lets}
        self.target = claim(model.target.name, self._taken)
        self.prediction = claim("prediction", self._taken)
        self.rule = claim("rule", self._taken)
        self.typicality = claim("typicality", self._taken)
        have_room = len(model.target.classes) + 3 <= MAX_FIELDS
        classes = model.target.classes if model.has_probabilities and have_room else ()
        self._derived: dict[str, str] = {}
        self._inline: dict[Inline, str] = {}
        self.probability = {label: self.of("probability", label) for label in classes}
        #: Text has no order, so each date is tested as a number, such as 20240131.
        self.day = {n: self.of("day", n) for n, held in model.inputs.items() if held is Domain.DATE}
        #: The output field of each let.
        self.value = {name: self.of("value", name) for name in lets}

    def tested(self, name: str) -> str:
        """The field that holds an attribute, a let or a formula for tests and arithmetic."""
        if not isinstance(name, Inline):
            return self.day.get(name, name)
        if isinstance(name.definition, Reference):
            return self.tested(name.definition.attribute)
        if name not in self._inline:
            self._inline[name] = claim(str(name), self._taken)
        return self._inline[name]

    def of(self, role: str, subject: Value) -> str:
        """A derived field, such as `vote(minors)`."""
        wanted = f"{role}({spell(subject)})"
        if wanted not in self._derived:
            self._derived[wanted] = claim(wanted, self._taken)
        return self._derived[wanted]


def spell(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
