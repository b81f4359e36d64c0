"""What a variable may stand for while a clause is read, and the constants among terms."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from rulebridge._support.diagnostics import quote
from rulebridge.formats.prolog.reader.terms import LIST, STRING, Compound, Symbol, Term, Variable
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Similarity, Value
from rulebridge.model.retyping import as_domain


@dataclass(frozen=True)
class Known(Symbol):
    """An attribute, a conclusion or a formula. It has a value wherever a variable stands for it."""

    operand: Operand
    domain: Domain
    #: Whether Prolog holds a number as a float or as an integer. None if that depends on the row.
    is_float: bool | None = True
    #: Of a named constant: its value.
    fixed: Term | None = None
    #: Of a conclusion that has classes: those.
    classes: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Blank(Symbol):
    """The value of a formula or, where that is missing, `''`."""

    known: Known


@dataclass(frozen=True)
class Bag(Symbol):
    """A list that has each item whose condition holds."""

    items: tuple[tuple[Condition, Term], ...]


@dataclass(frozen=True)
class Listed(Symbol):
    """The list that a decision under `all` gives, or one of its outputs."""

    name: str
    domain: Domain
    classes: tuple[Value, ...]


@dataclass(frozen=True)
class Score(Symbol):
    """What like/3 gives."""

    similarity: Similarity


@dataclass(frozen=True)
class Opaque(Symbol):
    """A value that can only be passed on."""

    what: str


@dataclass(frozen=True)
class Unsure(Symbol):
    """The variable is unbound in some rows. In the others it has `value`, or anything for None."""

    variable: Variable
    value: Term | None


CASE = Opaque("the case")
#: The name of each unbound variable that is passed to a clause. No text can have it.
PASSED = ""
Bindings = Mapping[Variable, Term]
_MOST_PARTS = 200_000


def walked(term: Term, bound: Bindings) -> Term:
    while isinstance(term, Variable) and term in bound:
        term = bound[term]
    return term


def resolved(terms: Iterable[Term], bound: Bindings) -> list[Term]:
    """With each bound variable replaced by what it stands for."""
    parts = 0

    def replaced(term: Term) -> Term:
        nonlocal parts
        parts += 1
        if parts > _MOST_PARTS:
            raise Misfit(f"this term has more than {_MOST_PARTS:,} parts", "make it smaller")
        term = walked(term, bound)
        if isinstance(term, Compound) and term.args:
            return Compound(term.name, tuple(map(replaced, term.args)), term.start)
        return term

    return list(map(replaced, terms))


def value_in(bound: Bindings, term: Term) -> Term:
    return resolved([term], bound)[0]


def shape(term: Term | None) -> Hashable:
    """Equal for identical terms, wherever they stand. Prolog tells `1` from `1.0`."""
    if isinstance(term, Compound):
        return term.name, *map(shape, term.args)
    return type(term).__name__, term


def is_atom(term: Term) -> bool:
    return isinstance(term, Compound) and not term.args and not term.name.startswith("\0")


def string_as_atom(term: Term) -> Term:
    """The atom with the text of a string, unless that has escapes. Any other term as it is."""
    match term:
        case Compound(name, (Compound(text) as inner,)) if name == STRING:
            return term if "\\" in text or '"' in text else inner
    return term


def misplaced(term: Term, wanted: str) -> Misfit:
    """The error for a term that stands where something else is `wanted`."""
    if isinstance(term, Variable | Unsure):
        name = (term.variable if isinstance(term, Unsure) else term).name
        subject = "an argument of this clause" if name == PASSED else quote(name)
        help = "give it a value before this, as value/3 does; a capitalised atom needs quotes"
        return Misfit(f"{subject} may be unbound here", help)
    if isinstance(term, Compound) and term.name == STRING:
        return Misfit("text in double quotes is no atom, and equals none", "use single quotes")
    if isinstance(term, Opaque):
        return Misfit(f"{term.what} stands where {wanted} must", "do without it")
    if isinstance(term, Listed):
        message = f"the list {quote(term.name)} can be asked only whether it has a given item"
        return Misfit(message, "use has/3 or memberchk/2, or compare it with []")
    if isinstance(term, Symbol):
        message = f"{wanted} must stand here, and this one depends on the row"
        return Misfit(message, "write it out, with a rule for each value")
    return Misfit(f"{wanted} must stand here", "write it out")


def fixed(term: Term) -> Term:
    """A named constant as its value, and any other term as it is."""
    return term.fixed if isinstance(term, Known) and term.fixed is not None else term


def constant(term: Term, boolean: bool = False, wanted: str = "a number or an atom") -> Value:
    """A number or an atom. With `boolean`, `true` and `false` are that."""
    term = fixed(term)
    if isinstance(term, int | float):
        return term
    if not isinstance(term, Compound) or not is_atom(term):
        raise misplaced(term, wanted)
    return term.name == "true" if boolean and term.name in ("true", "false") else term.name


def atom(term: Term) -> str:
    if not isinstance(text := constant(term), str):
        raise Misfit(f"the name {quote(text)} is a number", "put it in single quotes")
    return text


def items(term: Term) -> tuple[Term, ...]:
    if not isinstance(term, Compound) or term.name != LIST:
        raise misplaced(term, "a whole list, like [a, b],")
    return term.args


def domain_given(values: Iterable[Term], declared: Domain | None = None) -> Domain | None:
    """The one type that all these have, if there is one. A `declared` one is tried first."""
    values = list(values)
    domains = (declared, Domain.NUMBER, Domain.BOOLEAN, Domain.DATE, Domain.TEXT)
    return next((d for d in domains if d and all(_fits(value, d) for value in values)), None)


def _fits(term: Term, domain: Domain) -> bool:
    if isinstance(term, Known):
        return term.domain is domain or (term.fixed is not None and _fits(term.fixed, domain))
    if not isinstance(term, Compound) or not is_atom(term):
        return domain is Domain.NUMBER and isinstance(term, int | float)
    if domain is Domain.DATE:
        day = as_domain(term.name, domain)
        return isinstance(day, date) and day.isoformat() == term.name
    return term.name in ("true", "false") if domain is Domain.BOOLEAN else domain is Domain.TEXT


def operand_of(term: Term, domain: Domain) -> Operand:
    """A term that has this type, as rules hold it."""
    if isinstance(term, Known) and term.domain is domain:
        return term.operand
    return as_domain(constant(term), domain)


def is_float(values: Iterable[Term]) -> bool | None:
    """Whether these numbers are all floats or all integers. None if they are mixed."""
    kinds = {own.is_float if isinstance(own, Known) else isinstance(own, float) for own in values}
    return kinds.pop() if len(kinds) == 1 else None
