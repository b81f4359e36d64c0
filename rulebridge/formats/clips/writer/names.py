"""The names of a whole rule base in CLIPS, and its formulas."""

from collections.abc import Iterable, Sequence

from rulebridge.formats.clips.vocabulary import NEGATIVE
from rulebridge.formats.clips.writer.productions import Clips, symbols
from rulebridge.formats.writing.writer import claim
from rulebridge.language.spelling import spell
from rulebridge.model import Domain, Has, Inline, Kind, Let, Model, Op, Relation, TextTest, Value
from rulebridge.model.derived import Predicate, written_names
from rulebridge.model.formulas import Absent, Call, Day, Formula, Function, Operator, parts_of


class Names(Clips):
    """Each name has a slot of the case, a symbol in `known` facts, and a variable."""

    own_slots = frozenset({"id", "is-decided"})
    own_variables = frozenset({"case", "deciding"})

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.chain = chain = model.chain
        self.variable = self.variables([*model.inputs, *chain.results])
        taken = set(self.slot.values())
        #: The slot of each let, target and output. A column of the same name keeps that name.
        self.result = {
            name: f"{slot}%" if slot in taken else slot
            for name, slot in symbols(chain.results, self.own_slots).items()
        }
        self.symbol = self.slot | self.result
        self.target = self.result[chain.main.name]
        taken.update(self.result.values())
        #: The slot for the probability of each class, if a formula gives them.
        self.probability: dict[Value, str] = {}
        for label in model.target.classes if model.probability else ():
            name = f"probability_{label if isinstance(label, str) else spell(label)}"
            self.probability[label] = claim(symbols([name], ())[name], taken)

    @property
    def unanswered(self) -> str:
        return f"({self.target})" if self.is_list(self.chain.main.name) else super().unanswered

    @property
    def has_dates(self) -> bool:
        attributes = self.chain.attribute.values()
        formulas = (let.definition for let in self.chain.steps if isinstance(let, Let))
        # A formula may count the days between two constants.
        return any(a.domain is Domain.DATE for a in attributes) or any(map(_has_day, formulas))

    @property
    def has_probabilities(self) -> bool:
        return any(decision.probability for decision in self.chain.decisions)

    @property
    def intermediate(self) -> list[str]:
        """The results on which the main decision rests, in the order of evaluation."""
        steps = self.chain.before(self.chain.main.uses)
        return [given.name for step in steps for given in step.gives if given.name in self.result]

    def is_list(self, name: str) -> bool:
        return self.chain.attribute[name].is_list

    def patterns(self, names: Iterable[str]) -> str:
        """The lines that bind these names, and those in the formulas among them."""
        return "\n".join(
            f"   (known {self.symbol[name]} {'$' * self.is_list(name)}{self.variable[name]})"
            for name in written_names(tuple(names))
        )

    def value(self, value: Value, kind: Kind | None = None) -> str:
        """A constant, or a formula that stands in a rule."""
        if isinstance(value, Inline):
            return self.definition(value.definition)
        if kind is Kind.NUMBER and isinstance(value, int):
            return self.number(value)
        return self.literal(value)

    def definition(self, definition: Formula | Predicate) -> str:
        match definition:
            case Absent():
                return "nil"
            case Relation(left, op, right):
                return self.compared(self.formula(left), op, self.formula(right))
            case TextTest(name, match, text):
                test = match.replace(" ", "-")
                return f"(text-test {self.variable[name]} {test} {self.literal(text)})"
            case Has(name, value):
                item = self.value(value, self.chain.attribute[name].kind)
                return f"(has {self.variable[name]} {item})"
        return self.formula(definition)

    def compared(self, left: str, op: Op, right: str) -> str:
        return f"(compared {left} {'<>' if op is Op.NE else op} {right})"

    def number(self, value: float) -> str:
        return repr(float(value))

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        return self.call(operator, operands)

    def negative(self, operand: str) -> str:
        return self.call(NEGATIVE, [operand])

    def spelt(self, formula: Formula) -> str:
        """`calc round` takes the digits itself."""
        if isinstance(formula, Call):
            return self.call(formula.function, list(map(self.formula, formula.arguments)))
        return super().spelt(formula)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        head = "if-missing" if function == Function.IF_MISSING else f"calc {function}"
        return super().call(head, arguments)


def _has_day(definition: object) -> bool:
    if isinstance(definition, Relation):
        return _has_day(definition.left) or _has_day(definition.right)
    return isinstance(definition, Formula) and any(isinstance(p, Day) for p in parts_of(definition))
