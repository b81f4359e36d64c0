"""The goals that call no other goal: Prolog's own, and the helpers of the export."""

from collections.abc import Callable, Sequence
from functools import partial

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader.arithmetic import Arithmetic, as_term
from rulebridge.formats.prolog.reader.steps import Steps, name_of
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable, subterms
from rulebridge.formats.prolog.reader.unification import Unifier
from rulebridge.formats.prolog.reader.values import (
    CASE,
    Bag,
    Known,
    Listed,
    Opaque,
    Unsure,
    atom,
    constant,
    domain_given,
    is_atom,
    is_float,
    items,
    misplaced,
    operand_of,
    string_as_atom,
)
from rulebridge.formats.prolog.reader.ways import Way, failing, first, merged
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.constants import cell
from rulebridge.formats.reading.formulas import Operand, call, compare, missing, operation
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, OneOf, Op, TextMatch
from rulebridge.model.formulas import Formula, Function, Operator
from rulebridge.model.tidy import ALWAYS, always_if, both, either, negation, tidy

_ARITHMETIC = {"<": Op.LT, "=<": Op.LE, ">": Op.GT, ">=": Op.GE, "=:=": Op.EQ, "=\\=": Op.NE}
_ORDER = {"@<": Op.LT, "@=<": Op.LE, "@>": Op.GT, "@>=": Op.GE}
#: With these as the first argument, a goal that takes a stream only prints.
_CONSOLE = ("user_error", "user_output")


class Primitive(Unifier):
    """One call. Its methods take the arguments of the goal, resolved."""

    def __init__(self, steps: Steps, place: Span, way: Way, counted: bool) -> None:
        super().__init__(steps.source, place)
        self._steps, self._way, self._is_counted = steps, way, counted
        self._arithmetic = Arithmetic(steps.source, way, place)

    def _where(self, condition: Condition) -> list[Way]:
        return [later for way in self._arithmetic.ways() for later in way.where(tidy(condition))]

    def _giving(self, result: Term, value: Term) -> list[Way]:
        return [end for way in self._arithmetic.ways() for end in self.unify(result, value, way)]

    def _operand(self, term: Term, domain: Domain) -> Operand:
        if domain is Domain.NUMBER:
            return self._arithmetic.number(term).operand
        if domain_given([term], domain) is not domain:
            _require_bound(term)
            help = "write a date as 'YYYY-MM-DD', and check each attribute_type/2"
            raise Misfit(f"this needs a value of the type {domain}", help)
        return operand_of(term, domain)

    def lookup(self, case: Term, name: Term, value: Term) -> list[Way]:
        """Read value/3. A test on the value implies that it is not missing."""
        found = self._found(case, name)
        if not isinstance(found, Known):
            return [] if found is None else self.unify(value, found, self._way)
        (way,) = self._way.where(negation(missing(found.operand)))
        if isinstance(value, Variable | Unsure):
            return self.unify(value, found, way)
        return self.unify(value, found, self._way)

    def _found(self, case: Term, name: Term) -> Term | None:
        if case != CASE:
            help = "pass on the variable that is the second argument of the rule's head"
            raise Misfit("this is not given the rule's case", help)
        return self._steps.value(name)

    def has(self, case: Term, name: Term, item: Term) -> list[Way]:
        found = self._found(case, name)
        if not isinstance(found, Listed):
            raise Misfit(f"{quote(atom(name))} is no list", "use value/3")
        return self._where(_has(found, item))

    def equal(self, left: Term, right: Term) -> list[Way]:
        return self.unify(left, right, self._way)

    def unequal(self, left: Term, right: Term) -> list[Way]:
        _require_bound(left, right, throughout=False)
        return failing(self.equal(left, right), self._way)

    def identical(self, left: Term, right: Term) -> list[Way]:
        _require_bound(left, right)
        return self.equal(left, right)

    def different(self, left: Term, right: Term) -> list[Way]:
        return failing(self.identical(left, right), self._way)

    def comparison(self, left: Term, right: Term, op: Op) -> list[Way]:
        one, other = (self._operand(side, Domain.NUMBER) for side in (left, right))
        return self._where(compare(one, op, other).true)

    def order(self, left: Term, right: Term, op: Op) -> list[Way]:
        _require_bound(left, right)
        if any(isinstance(own, Known) and own.domain is not Domain.DATE for own in (left, right)):
            help = "use <, =<, > or >= on a number, and memberchk/2 on text"
            raise Misfit("the standard order of terms is read only on dates", help)
        one, other = (self._operand(side, Domain.DATE) for side in (left, right))
        return self._where(compare(one, op, other).true)

    def evaluation(self, result: Term, expression: Term) -> list[Way]:
        return self._giving(result, as_term(self._arithmetic.number(expression)))

    def defined(self, formula: Term) -> list[Way]:
        is_date = domain_given([formula]) is Domain.DATE
        operand = self._operand(formula, Domain.DATE if is_date else Domain.NUMBER)
        return self._where(negation(missing(operand)))

    def function(self, *arguments: Term, function: Function) -> list[Way]:
        """A helper that takes the arguments of a function, and then its result."""
        domain = Domain.DATE if function in (Function.DAYS, Function.YEARS) else Domain.NUMBER
        formula = call(function, *(self._operand(own, domain) for own in arguments[:-1]))
        return self._giving(arguments[-1], Known(formula, Domain.NUMBER))

    def extreme(self, candidates: Term, result: Term, function: Function) -> list[Way]:
        if not (terms := items(candidates)):
            return []
        if domain_given(terms) is Domain.DATE:
            days = (operand_of(own, Domain.DATE) for own in terms)
            return self._giving(result, Known(call(function, *days), Domain.DATE))
        numbers = list(map(self._arithmetic.number, terms))
        formula = call(function, *(own.operand for own in numbers))
        return self._giving(result, as_term(Known(formula, Domain.NUMBER, is_float(numbers))))

    def between(self, low: Term, high: Term, value: Term) -> list[Way]:
        least, most, number = map(self._arithmetic.number, (low, high, value))
        if is_float([least, most, number]) is not False:
            message = "`between/3` takes only integers, and each number of a row is a float"
            raise Misfit(message, "write Low =< X, X =< High")
        above = compare(number.operand, Op.GE, least.operand).true
        return self._where(both([above, compare(number.operand, Op.LE, most.operand).true]))

    def number_in(self, number: Term, members: Term) -> list[Way]:
        operand = self._operand(number, Domain.NUMBER)
        others = [self._operand(own, Domain.NUMBER) for own in items(members)]
        values = tuple(own for own in others if not isinstance(own, Formula))
        if isinstance(operand, Formula) and values and len(values) == len(others):
            return self._where(OneOf(formulas.attribute_of(operand), values))
        return self._where(either(compare(operand, Op.EQ, own).true for own in others))

    def member(self, item: Term, members: Term) -> list[Way]:
        if not isinstance(members, Listed):
            starts = ((own, way) for when, own in _bag(members) for way in self._way.where(when))
            return [end for own, way in starts for end in self.unify(item, own, way)]
        if self._is_counted:
            message = "this succeeds once for each time that the list has the item"
            raise Misfit(message, "use memberchk/2")
        return self.memberchk(item, members)

    def memberchk(self, item: Term, members: Term) -> list[Way]:
        if isinstance(members, Listed):
            if members.domain is Domain.NUMBER:
                raise Misfit("unification tells 1 from 1.0 in a list of numbers", "use has/3")
            return self._where(_has(members, item))
        if isinstance(item, Variable) and item.name != "_":
            raise misplaced(item, "a value")
        return first(merged(self.member(item, members), self._way, [item], False), self._way)

    def length(self, members: Term, result: Term) -> list[Way]:
        return self.total(Bag(tuple((when, 1) for when, _ in _bag(members))), result, "count")

    def total(self, members: Term, result: Term, name: str = "total") -> list[Way]:
        numbers = [(when, self._arithmetic.number(own)) for when, own in _bag(members)]
        terms = [(when, own.operand) for when, own in numbers]
        total: Operand
        if all(when == ALWAYS for when, _ in terms):
            total = terms[0][1] if terms else 0
            for _, term in terms[1:]:
                total = operation(total, Operator.ADD, term)
        else:
            total = self._steps.of_sum(name_of(result, name), terms, self._place)
        # The sum of no floats is the integer 0.
        kind = False if is_float(own for _, own in numbers) is False else None
        return self._giving(result, Known(total, Domain.NUMBER, kind))

    def sub_atom(self, whole: Term, before: Term, size: Term, after: Term, part: Term) -> list[Way]:
        places = (before, size, after)
        starts, length, ends = (None if isinstance(p, Variable) else constant(p) for p in places)
        free = [place for place in places if isinstance(place, Variable)]
        is_repeated = len(set(free)) < len(free)
        if starts or ends or is_repeated or (starts == ends == 0):
            help = "write sub_atom(Text, 0, _, _, Start), with the 0 fourth for an end, or no 0"
            raise Misfit(
                "rules can test only the start or the end of text, or for a part anywhere", help
            )
        if starts is None and ends is None and self._is_counted:
            message = "this succeeds once for each place where the text occurs"
            raise Misfit(message, "put it inside once/1")
        match = TextMatch.ENDS if ends == 0 else TextMatch.CONTAINS
        match = TextMatch.STARTS if starts == 0 else match
        text = _text(part)
        return self._text_test(whole, match, text, free) if length in (None, len(text)) else []

    def concat(self, start: Term, end: Term, whole: Term) -> list[Way]:
        if isinstance(start, Variable):
            return self._text_test(whole, TextMatch.ENDS, _text(end), [start])
        if isinstance(end, Variable):
            return self._text_test(whole, TextMatch.STARTS, _text(start), [end])
        raise Misfit("rules cannot join text", "test the parts one by one")

    def _text_test(
        self, whole: Term, match: TextMatch, text: str, free: Sequence[Variable]
    ) -> list[Way]:
        condition = formulas.text_test(self._operand(whole, Domain.TEXT), match, text).true
        found = dict.fromkeys(free, Opaque("a place in a text, or a part of one,"))
        return Way(self._way.tests, {**self._way.bound, **found}).where(tidy(condition))

    def type_test(self, term: Term, is_number: bool) -> list[Way]:
        if not isinstance(term, Known):
            constant(term)
        holds = (domain_given([term]) is Domain.NUMBER) == is_number
        return self._where(always_if(holds))

    def nonvar(self, term: Term) -> list[Way]:
        _require_bound(term, throughout=False)
        if isinstance(term, Opaque):
            raise misplaced(term, "a value")
        return [self._way]

    def output(self, *arguments: Term, stream: bool = False) -> list[Way]:
        parts = [part for own in arguments for part in subterms(own)]
        texts = "".join(part.name for part in parts if isinstance(part, Compound))
        is_console = not stream or (is_atom(arguments[0]) and atom(arguments[0]) in _CONSOLE)
        # format/2 calls a goal for each `~@`.
        if "~@" in texts or not is_console:
            raise Misfit("this may do more than print", "print only text, and to the console")
        has_float = any(domain_given([own]) is Domain.NUMBER and is_float([own]) for own in parts)
        if has_float and ("~d" in texts or "~D" in texts):
            self._source.caveat(self._place, "Prolog raises an error where `~d` is given a float")
        self._source.note_once(self._place, "goals that only print are passed over")
        return [self._way]

    def record(self, _: Term) -> list[Way]:
        """Pass over assert/1 and its like. `Program` refuses them if a rule uses the predicate."""
        self._source.note_once(self._place, "goals that change what no rule uses are passed over")
        return [self._way]

    def throw(self, _: Term) -> list[Way]:
        self._source.caveat(self._place, "Prolog raises an error here, and that is read as failing")
        return []


def _has(listed: Listed, item: Term) -> Condition:
    if isinstance(item, Variable):
        raise misplaced(listed, "a whole list")
    value = constant(item, listed.domain is Domain.BOOLEAN)
    return tidy(formulas.has(listed.name, cell(listed.name, listed.domain, value)).true)


def _bag(members: Term) -> Sequence[tuple[Condition, Term]]:
    return members.items if isinstance(members, Bag) else [(ALWAYS, own) for own in items(members)]


def _require_bound(*terms: Term, throughout: bool = True) -> None:
    for term in terms:
        for part in subterms(term) if throughout else [term]:
            if isinstance(part, Variable | Unsure):
                raise misplaced(part, "a value")


def _text(term: Term) -> str:
    if isinstance(term, Variable):
        help = "name the part that it must be, as in sub_atom(Text, 0, _, _, ab)"
        raise Misfit("rules cannot take a part out of text", help)
    return atom(string_as_atom(term))


def _each(indicators: str, method: Callable[..., list[Way]]) -> dict[str, Callable[..., list[Way]]]:
    return dict.fromkeys(indicators.split(), method)


#: Prolog's own.
STANDARD: dict[str, Callable[..., list[Way]]] = {
    "=/2": Primitive.equal,
    "\\=/2": Primitive.unequal,
    "==/2": Primitive.identical,
    **_each("\\==/2 dif/2", Primitive.different),
    **{f"{sign}/2": partial(Primitive.comparison, op=op) for sign, op in _ARITHMETIC.items()},
    **{f"{sign}/2": partial(Primitive.order, op=op) for sign, op in _ORDER.items()},
    "is/2": Primitive.evaluation,
    "between/3": Primitive.between,
    "member/2": Primitive.member,
    "memberchk/2": Primitive.memberchk,
    "length/2": Primitive.length,
    **_each("sum_list/2 sumlist/2", Primitive.total),
    "min_list/2": partial(Primitive.extreme, function=Function.MIN),
    "max_list/2": partial(Primitive.extreme, function=Function.MAX),
    **_each("sub_atom/5 sub_string/5", Primitive.sub_atom),
    **_each("atom_concat/3 string_concat/3", Primitive.concat),
    "number/1": partial(Primitive.type_test, is_number=True),
    "atom/1": partial(Primitive.type_test, is_number=False),
    "nonvar/1": Primitive.nonvar,
    **_each("write/1 writeln/1 writeq/1 print/1 portray_clause/1 nl/0 tab/1", Primitive.output),
    **_each("format/1 format/2 print_message/2 debug/3 flush_output/0", Primitive.output),
    **_each("format/3 write/2 writeln/2 nl/1", partial(Primitive.output, stream=True)),
    **_each("assert/1 asserta/1 assertz/1 retractall/1", Primitive.record),
    "throw/1": Primitive.throw,
}
#: The helpers of an export, which has only those that its rules need.
HELPERS: dict[str, Callable[..., list[Way]]] = {
    "value/3": Primitive.lookup,
    "number_in/2": Primitive.number_in,
    "has/3": Primitive.has,
    "defined/1": Primitive.defined,
    "least/2": partial(Primitive.extreme, function=Function.MIN),
    "greatest/2": partial(Primitive.extreme, function=Function.MAX),
    "floored/2": partial(Primitive.function, function=Function.FLOOR),
    "rounded/2": partial(Primitive.function, function=Function.ROUND),
    "days/3": partial(Primitive.function, function=Function.DAYS),
    "years/3": partial(Primitive.function, function=Function.YEARS),
}
