"""Random whole rule bases, as rule text, and random rows for them.

Over some hundred seeds they use all of the language. Nothing in them overflows or underflows.
"""

import random
from dataclasses import dataclass
from datetime import date

from rulebridge.language.spelling import spell, spell_reference
from rulebridge.model import Kind

#: The example of the language's manual.
CREDIT = """\
attribute income: number ask "What is the monthly income?"
attribute debt: number
attribute born: date
attribute applied: date
attribute email: text

let burden = debt / income
let age = years(born, applied)

target score: number
policy sum
start 600
if burden > 0.4 then -35
if age < 25 then -20

target flags: {young, stretched, throwaway}
policy all
if age < 21 then young
if debt > 3 * income then stretched
if email ends with "@example.org" then throwaway

target decision: {approve, refer, decline}
output reason: text
output limit: number
if flags has throwaway then decline with reason = "Throwaway address", limit = 0
if score < 560 then refer with reason = "Low score"
otherwise approve with limit = min(4 * income, 20000)

expect refer, score = 545 when income = 1000, debt = 500, born = 2004-05-01, applied = 2026-01-10
"""

_CONSTANTS = [0, 1, 1, 2, 2, 3, 4, 5, 10, 100, -1, -2, 0.5, 0.1, 2.5, -1.5, 0.25, 0.3]
_NUMBERS = [*_CONSTANTS, 0, 0.0, -0.5, -2.5, 1.5, 0.2, 7, 25, 150, 1.005, 0.125, -250, 1234.56]
_DAYS = [
    *(date(year, 2, 29) for year in (2000, 2004, 2024)),
    *(date(year, *day) for year in (2023, 2024) for day in ((2, 28), (3, 1))),
    *(date(1999, 12, 31), date(2000, 1, 1), date(2024, 12, 31)),
    *(date(1969, 7, 20), date(2023, 7, 20), date(2023, 7, 19)),
]
_PARTS = [
    "a",
    "A",
    "ab",
    "b",
    "%",
    "_",
    "a%",
    "\\",
    "'",
    '"',
    "é",
    "É",
    "日本",
    "😀",
    ".",
    "*",
    " ",
]
_TEXTS = [*_PARTS, "abc", "Abc", "cab", "a_b", "a%b", "axb", "a\\b", "it's", "café", "a ", "x😀"]
_CLASSES = [
    ("yes", "no", "maybe"),
    ("low", "mid", "high", "top"),
    ("a", "A", "b"),
    ("it's", 'say "no"', "a\\b", "100%"),
    ("é", "日本", "a, b", "[x]"),
    ("nil", "null", "None", "1"),
]
_AWKWARD_NAMES = [
    *("monthly income", "cap-shape", "größe", "select", "order", "class", "it's", "2nd", "a.b"),
    *("Row", "value", "min", "rule", "prediction", "lambda", "is", "Rate %", "start", "id", "name"),
]
_ORDER_OPS, _EQUALITY_OPS = ["<", "<=", ">", ">="], ["=", "!="]
#: No number is a product or quotient of more factors than this.
_MOST_FACTORS = 6


def random_base(seed):
    return _Base(random.Random(seed)).text()


def random_rows(model, seed, n):
    """`n` rows with a key for each column. None is missing."""
    rng = random.Random(seed)
    rows = []
    for _ in range(n):
        row, last = {}, {}
        gaps = rng.choice([0, 0, 0.1, 0.1, 0.4])
        for attribute in model.attributes:
            kind = attribute.kind
            if rng.random() < gaps:
                row[attribute.name] = None
            elif kind in last and not attribute.values and rng.random() < 0.15:
                row[attribute.name] = last[kind]
            else:
                row[attribute.name] = last[kind] = _cell(attribute, rng)
        rows.append(row)
    return rows


def _cell(attribute, rng):
    is_rare = rng.random() < 0.15
    if attribute.values:
        is_text = isinstance(attribute.values[0], str)
        return "unlisted" if is_text and rng.random() < 0.05 else rng.choice(attribute.values)
    if attribute.kind is Kind.NUMBER:
        return round(rng.uniform(-20, 120), rng.randrange(4)) if is_rare else rng.choice(_NUMBERS)
    if attribute.kind is Kind.DATE:
        return date.fromordinal(rng.randrange(712_000, 742_000)) if is_rare else rng.choice(_DAYS)
    if attribute.kind is Kind.BOOLEAN:
        return rng.random() < 0.5
    return "".join(rng.choices(_PARTS, k=3)) if is_rare else rng.choice(_TEXTS)


@dataclass(frozen=True)
class _Name:
    name: str
    #: "number", "date", "text", "boolean", "nominal" or "ordered".
    kind: str
    values: tuple = ()
    is_list: bool = False
    has_range: bool = False
    factors: int = 1

    def __str__(self):
        return spell_reference(self.name)

    @property
    def declared(self):
        listed = [_literal(value) for value in self.values]
        if self.kind == "nominal":
            return f"{spell(self.name)}: {{{', '.join(listed)}}}"
        kind = " < ".join(listed) or self.kind
        return f"{spell(self.name)}: {kind}{' -5..20' if self.has_range else ''}"

    @property
    def holds_text(self):
        return self.kind == "text" or any(isinstance(value, str) for value in self.values)


def _literal(value):
    return spell(value, quoted=True)


class _Base:
    def __init__(self, rng):
        self.rng = rng
        self.names = []
        self.taken = set()
        self.awkward = rng.choice([0, 0, 0.5])
        #: The most factors that a number has had since this was last reset.
        self.factors = 1

    def chance(self, share):
        return self.rng.random() < share

    def text(self):
        rng = self.rng
        kinds = ["number", "number", "date", "text"]
        kinds += rng.sample(["number", "date", "text", "boolean", "nominal", "ordered"], 4)
        self.names = [self.new(kind, has_range=kind == "number") for kind in kinds]
        self.columns = list(self.names)
        lines = [f"attribute {column.declared}" for column in self.columns]
        if self.chance(0.3):
            lines[0] += ' ask "What\'s the \\"first\\" value?"'
        makers = [self.let] * rng.randrange(5) + [self.decision] * rng.choice([0, 1, 1, 2, 2, 3])
        rng.shuffle(makers)
        steps = [make() for make in makers]
        main = self.decision()
        if self.chance(0.2) or not steps:
            steps.append(self.let())
        if self.chance(0.4):
            rng.shuffle(steps)
        return "\n\n".join(["\n".join(lines), *steps, main]) + "\n"

    def new(self, kind, **more):
        name = self.rng.choice(_AWKWARD_NAMES)
        if name in self.taken or not self.chance(self.awkward):
            name = f"{kind[:3]}{len(self.taken)}"
        self.taken.add(name)
        values = ()
        if kind in ("nominal", "ordered"):
            values = self.rng.choice(_CLASSES)[: self.rng.randint(2, 4)]
            if kind == "nominal" and self.chance(0.15):
                values = (1, 2, 5)
        return _Name(name, kind, more.pop("values", values), **more)

    def pick(self, fits):
        """A name that fits, and more likely a late one, or None."""
        found = [name for name in self.names if fits(name)]
        weights = [1 if name in self.columns else 3 for name in found]
        return self.rng.choices(found, weights)[0] if found else None

    def single(self, kind):
        return self.pick(lambda name: name.kind == kind and not name.is_list)

    def number(self, depth=2, most=_MOST_FACTORS):
        """A formula with a name in it."""
        text, factors = self._number(depth, most)
        self.factors = max(self.factors, factors)
        return text

    def _number(self, depth, most):
        rng = self.rng
        if depth == 0 or self.chance(0.15):
            name = self.pick(lambda n: n.kind == "number" and not n.is_list and n.factors <= most)
            return str(name), name.factors
        form = rng.choice([*"++--**//", "sign", "abs", "floor", "round", "digits", "pick", "span"])
        if form == "span":
            return f"{rng.choice(['days', 'years'])}({self.day(depth - 1)}, {self.day(0, 0.3)})", 1
        is_product = form in "*/" and most > 1
        if form in "*/" and not is_product:
            form = "-"
        first, factors = self._number(depth - 1, most // 2 if is_product else most)
        if form == "sign":
            return f"-({first})", factors
        if form == "digits":
            return f"round({first}, {rng.choice([0, 1, 2, 2, -1])})", factors
        if form in ("abs", "floor", "round"):
            return f"{form}({first})", factors
        second, others = str(rng.choice(_CONSTANTS)), 0
        if self.chance(0.6):
            second, others = self._number(rng.randrange(depth), most // 2 if is_product else most)
        if self.chance(0.3):
            first, second = second, first
        if form == "pick":
            function = rng.choice(["min", "max", "if_missing"])
            third = ", 3" if function != "if_missing" and self.chance(0.3) else ""
            return f"{function}({first}, {second}{third})", max(factors, others)
        first, second = (
            f"({side})" if " " in side and self.chance(0.7) else side for side in (first, second)
        )
        return f"{first} {form} {second}", factors + others if is_product else max(factors, others)

    def day(self, depth=1, constant=0):
        if self.chance(constant):
            return str(self.rng.choice(_DAYS))
        if depth == 0 or self.chance(0.5):
            return str(self.single("date"))
        function = self.rng.choice(["min", "max", "if_missing"])
        return f"{function}({self.day(0)}, {self.day(0, 0.5)})"

    def amount(self):
        return self.number(1) if self.chance(0.4) else str(self.rng.choice(_CONSTANTS))

    def condition(self, depth=2):
        rng = self.rng
        if depth == 0 or self.chance(0.55):
            return self.test()
        form = rng.choice(["and", "and", "or", "or", "not", "at least"])
        if form == "not":
            return f"not ({self.condition(depth - 1)})"
        if form == "at least":
            members = ", ".join(self.test() + rng.choice(["", "", ": 2"]) for _ in range(3))
            return f"at least 2 of ({members})"
        return f"({self.condition(depth - 1)} {form} {self.condition(depth - 1)})"

    def test(self):
        rng = self.rng
        op = rng.choice(_ORDER_OPS * 2 + _EQUALITY_OPS)
        form = rng.randrange(20)
        if form < 3:
            sides = [self.number(), str(rng.choice(_CONSTANTS))]
            return f" {op} ".join(sides if self.chance(0.85) else sides[::-1])
        if form < 5:
            return f"{self.number(1)} {op} {self.number(1)}"
        if form == 5:
            low, high = sorted(rng.sample(sorted(set(_CONSTANTS)), 2))
            top = self.number(1) if self.chance(0.3) else high
            return f"{low} {rng.choice(['<', '<='])} {self.number(1)} <= {top}"
        if form == 6:
            return f"{self.day()} {op} {self.day(1, 0.4)}"
        if form == 7:
            return f"{self.number(1)} {rng.choice(['is missing', 'is not missing', 'in {0, 1}'])}"
        if form < 11:
            name, other = (self.pick(lambda n: n.holds_text and not n.is_list) for _ in range(2))
            if form == 8 and name != other:
                return (
                    f"{name} {rng.choice(_EQUALITY_OPS)} {spell_reference(other.name, quoted=True)}"
                )
            match = rng.choice(["starts with", "ends with", "contains"])
            part = rng.choice(rng.choice(name.values)) if name.values else rng.choice(_PARTS)
            return f"{name} {match} {_literal(part)}"
        return self.plain_test(self.pick(lambda name: True))

    def plain_test(self, name):
        rng = self.rng
        pools = {"number": _CONSTANTS, "date": _DAYS, "text": _TEXTS, "boolean": [True, False]}
        first, second = map(_literal, rng.sample(name.values or pools[name.kind], 2))
        if name.is_list:
            return f"{name} has {first}"
        if self.chance(0.12):
            return f"{name} is {rng.choice(['', 'not '])}missing"
        if self.chance(0.15):
            return f"{name} {rng.choice(['in', 'not in'])} {{{first}, {second}}}"
        has_order = name.kind in ("number", "date", "ordered")
        return f"{name} {rng.choice(_EQUALITY_OPS + _ORDER_OPS * 2 * has_order)} {first}"

    def let(self):
        kind = self.rng.choice(["number"] * 4 + ["date", "boolean", "boolean"])
        self.factors = 1
        definition = {"number": self.number, "date": self.day, "boolean": self.condition}[kind]()
        if kind == "number" and self.chance(0.1):
            definition = self.rng.choice(_CONSTANTS)
        self.names.append(self.new(kind, factors=self.factors))
        return f"let {spell(self.names[-1].name)} = {definition}"

    def decision(self):
        rng = self.rng
        self.factors = 1
        policy = rng.choice(["first"] * 3 + ["sum", "sum", "all", "all", "vote", "vote", "closest"])
        kinds = ["nominal", "nominal", "ordered", "boolean"]
        kinds += ["number"] * 2 * (policy in ("first", "all"))
        kind = "number" if policy == "sum" else rng.choice(kinds)
        more = {"kind": "nominal", "values": (True, False)} if kind == "boolean" else {"kind": kind}
        target = self.new(**more, is_list=policy == "all")
        lines = [f"target {target.declared}", f"policy {policy}"]
        own_column = None
        if self.chance(0.12):
            own_column = _Name(target.name, "number")
            lines.insert(0, f"attribute {own_column.declared}")
            self.names.append(own_column)
        if policy == "sum" and self.chance(0.7):
            lines.append(f"start {self.amount()}")
        output_kinds = ["text", "text", "number", "number", "date", "boolean", "nominal", "ordered"]
        how_many = 0 if policy == "sum" else rng.choice([0, 0, 1, 2, 3])
        outputs = [self.new(k, is_list=target.is_list) for k in rng.sample(output_kinds, how_many)]
        lines += [f"output {output.declared}" for output in outputs]
        if len(target.values) == 2 and not target.is_list and self.chance(0.5):
            label = _literal(rng.choice(target.values))
            lines.append(f"probability {label} = logistic({self.number(1)})")
        lines += [self.rule(n, policy, target, outputs) for n in range(rng.randint(1, 4))]
        if own_column is not None:
            lines.append(f"if {own_column} * 2 > 1 then {self.outcome(target, outputs)}")
            self.names.remove(own_column)
        if policy == "sum" and self.chance(0.2):
            lines.append("otherwise missing")
        elif self.chance(0.3 if policy in ("sum", "all") else 0.7):
            lines.append(f"otherwise {self.outcome(target, outputs)}")
        for given in (target, *outputs):
            self.names.append(_Name(**{**vars(given), "factors": self.factors}))
        return "\n".join(lines)

    def rule(self, position, policy, target, outputs):
        rng = self.rng
        name = rng.choice(["", "", "", f"n{position}: ", f'"rule\'s \\"{position}\\"": '])
        head = f"if {self.condition()}"
        if policy == "closest" and self.chance(0.8):
            graded = [
                n
                for n in self.names
                if n.has_range or n.kind not in ("number", "date")
                if not n.is_list
            ]
            traits = (
                self.plain_test(each) + rng.choice(["", "", ": 2", ": required"] if i else [""])
                for i, each in enumerate(rng.sample(graded, rng.randint(2, 3)))
            )
            head = f"if like ({', '.join(traits)}){rng.choice(['', ' by 1/2', ' by 2/3'])}"
        weight = f" weight {rng.randint(1, 4)}" if policy == "vote" and self.chance(0.6) else ""
        return f"{name}{head} then {self.outcome(target, outputs, weight)}"

    def outcome(self, target, outputs, weight=""):
        given = [f"{spell(o.name)} = {self.value(o)}" for o in outputs if self.chance(0.75)]
        return self.value(target) + weight + (f" with {', '.join(given)}" if given else "")

    def value(self, given):
        if given.values:
            return _literal(self.rng.choice(given.values))
        if given.kind == "number":
            return self.amount()
        if given.kind == "date":
            return self.day(1, 0.4)
        if (source := self.single(given.kind)) and self.chance(0.3):
            return spell_reference(source.name, quoted=True)
        return _literal(self.rng.choice(_TEXTS if given.kind == "text" else [True, False]))
