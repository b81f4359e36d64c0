"""What each name of an import stands for, and its type."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.formula_types import FormulaTypes
from rulebridge.formats.reading.formulas import formulas_in
from rulebridge.formats.reading.source import Place, Source
from rulebridge.model import (
    ALL,
    SUM,
    Attribute,
    Domain,
    Has,
    Inline,
    Kind,
    Missing,
    OneOf,
    Op,
    Predicate,
    Relation,
    Test,
    TextTest,
    Value,
    domain_of,
    values_in,
)
from rulebridge.model.formulas import Formula, domain_of_formula
from rulebridge.model.retyping import as_domain

#: A name, with the columns or the results that it is among.
_Key = tuple[Columns, str]


class Scope(dict[str, Attribute]):
    """The attributes that one step can use. An `Inline` is typed when it is asked for."""

    def __missing__(self, name: str) -> Attribute:
        assert isinstance(name, Inline)
        if isinstance(name.definition, Predicate):
            return Attribute(name, Kind.BOOLEAN)
        return Attribute(name, Kind(domain_of_formula(name.definition, self).value))


class Scopes:
    """A step wins over a column of its name, except inside that step."""

    def __init__(self, columns: Columns, steps: Sequence[DecisionDraft]) -> None:
        self._columns, self._results = columns, Columns(Source(columns.source.filename))
        self._giver = {name: step for step in steps for name in (step.name, *step.outputs)}
        self._types = FormulaTypes[_Key]()
        for step in steps:
            self._declare_results(step)
        for step in steps:
            self._record_uses(step)
        self._settle_types()
        #: The columns, and what the steps give.
        self.columns = columns.attributes()
        self._given = {
            name: replace(attribute, is_list=self._giver[name].policy is ALL)
            for name, attribute in self._results.attributes().items()
        }

    def gives(self, step: DecisionDraft) -> list[Attribute]:
        return [replace(self._given[name], is_list=False) for name in (step.name, *step.outputs)]

    def of(self, step: DecisionDraft) -> Scope:
        scope = Scope(self.columns | self._given)
        del scope[step.name]
        if step.name in self.columns:
            scope[step.name] = self.columns[step.name]
        return scope

    def _key(self, step: DecisionDraft, name: str) -> _Key:
        is_result = name in self._giver and name != step.name
        return self._results if is_result else self._columns, name

    def _declare_results(self, step: DecisionDraft) -> None:
        results = self._results
        computed = {name for name, value, _ in step.values() if isinstance(value, Inline)}
        if step.policy is SUM or (step.target and step.target.is_number):
            results.declared[step.name] = Attribute(step.name, Kind.NUMBER)
        elif step.name not in computed:
            kind = step.target.kind if step.target else Kind.NOMINAL
            results.declared[step.name] = Attribute(step.name, kind, step.classes())
        for name, attribute in step.outputs.items():
            if attribute is not None:
                results.declared[name] = attribute
                if name in computed and attribute.values:
                    kind = Kind(attribute.domain.value)
                    results.declared[name] = replace(attribute, kind=kind, values=())
        for name in (step.name, *step.outputs):
            results.use(Missing(name), step.place)

    def _record_uses(self, step: DecisionDraft) -> None:
        alike = partial(self._types.alike, key_of=partial(self._key, step))
        for test, place, by_level in step.tests():
            if isinstance(test.attribute, Inline):
                self._record_test(step, test, test.attribute, place)
            else:
                self._key(step, test.attribute)[0].use(test, place, by_level=by_level)
        for name, value, place in step.values():
            if isinstance(value, Inline):
                self._use_names(step, value, place)
                if name is None:
                    alike(formulas_in(value.definition), domain=Domain.NUMBER, by_size=True)
                else:
                    alike(formulas_in(value.definition), result=(self._results, name))
            elif name is not None and (name != step.name or name not in self._results.declared):
                self._results.use(OneOf(name, (value,)), place)

    def _record_test(self, step: DecisionDraft, test: Test, name: Inline, place: Place) -> None:
        alike = partial(self._types.alike, key_of=partial(self._key, step))
        self._use_names(step, name, place)
        match name.definition:
            case Has(listed, value):
                self._key(step, listed)[0].use(OneOf(listed, (value,)), place)
            case TextTest() as text_test:
                alike(formulas_in(text_test), domain=Domain.TEXT)
            case Relation(left, op, right):
                alike((left, right), by_size=op not in (Op.EQ, Op.NE))
            case formula:
                assert isinstance(formula, Formula)
                alike((formula,), domain=next(_amount_domains(values_in(test)), None), by_size=True)

    def _use_names(self, step: DecisionDraft, inline: Inline, place: Place) -> None:
        for name in inline.as_let.uses:
            self._key(step, name)[0].use(Missing(name), place)

    def _settle_types(self) -> None:
        """From the strongest evidence to the weakest."""
        types, source = self._types, self._columns.source
        types.settle(lambda key: known.domain if (known := key[0].known(key[1])) else None)
        types.settle(types.by_use)
        types.settle(lambda key: key[0].tested_domain(key[1]))
        dates = types.settle(lambda key: Domain.DATE if self._is_named_like_a_date(key) else None)
        numbers = types.settle(
            lambda key: Domain.NUMBER if key in types.by_size or key[0] is self._results else None
        )
        texts = types.settle(lambda key: Domain.TEXT)
        for keys, noun in ((dates, "dates"), (numbers, "numbers"), (texts, "text")):
            if names := [quote(name) for among, name in keys if among is self._columns]:
                message = f"the file does not say what is in {listing(names, 5)}, so {noun} "
                source.note(None, message + "will be expected; `--data` gives the columns' types")
        for (among, name), domain in types.domains.items():
            among.imply(name, domain)

    def _is_named_like_a_date(self, key: tuple[Columns, str]) -> bool:
        """For a column that is put in order, such as `due_date` but not `sales_to_date`."""
        is_ordered_column = key in self._types.by_size and key[0] is self._columns
        return is_ordered_column and bool(re.search(r"(?i)(?<!_to)_(date|at)$", key[1]))


def _amount_domains(values: Sequence[Value]) -> Iterator[Domain]:
    for value in values:
        domain = domain_of(as_domain(value, Domain.DATE))
        if domain in (Domain.NUMBER, Domain.DATE):
            yield domain
