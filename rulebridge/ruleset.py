"""`RuleSet`, the public face of a model.

Methods import what they need when they are called, so that parsing and exporting load no pandas.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, quote, suggest
from rulebridge.formats import require_rule_text_name, target_of, writing
from rulebridge.language import parse_model, print_model
from rulebridge.language.document import Document, Revision
from rulebridge.language.layout import canonical_text
from rulebridge.language.printer import print_statement
from rulebridge.model import DEFAULT_NAME, Decision, Model, Rule, Target, Value, same_ranks

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from rulebridge.analysis.explain import Explanation
    from rulebridge.formats.python.answering import Answerer
    from rulebridge.runtime import Evaluation
    from rulebridge.runtime.in_memory import Answers
    from rulebridge.tables.frames import Table

#: A rule's name, or its position.
_Rule = str | int


class RuleSet:
    """An immutable rule base. `learn`, `parse` and `load` make one.

    `str(rules)` is its text, exactly as it was typed if it was read. `len(rules)` counts the rules
    of the main decision, without `otherwise`. Two rule sets are equal when they say the same,
    whatever their layout and comments.
    """

    def __init__(self, model: Model, text: str | None = None, caveats: Iterable[str] = ()) -> None:
        self._model = model
        self._text = text
        self._caveats = tuple(caveats)

    @property
    def model(self) -> Model:
        """The syntax tree."""
        return self._model

    @property
    def caveats(self) -> tuple[str, ...]:
        """How imported rules may answer otherwise than their file. Edits keep them."""
        return self._caveats

    @property
    def target(self) -> str:
        return self._model.target.name

    @property
    def classes(self) -> tuple[Value, ...]:
        return self._model.target.classes

    @property
    def condition_count(self) -> int:
        """The number of tests in the main decision and the steps that it needs.

        A two-sided range counts as two. Each name in a number after `then` or `start` adds one, and
        so does each name in a `let` after the first.
        """
        return (self._model.pruned if self._model.outcomes else self._model).size

    def decision(self, name: str) -> RuleSet:
        """The rule set whose main decision is that one, with just the steps that it needs."""
        model = self._model.decision(name)
        return self if model is self._model else RuleSet(model, caveats=self._caveats)

    def steps(self) -> nx.DiGraph[str]:
        """A node for each name, and an edge from each name to those that use it.

        A node's `kind` is "input", "let", "decision" or "output".
        """
        from rulebridge.analysis.step_graph import step_graph

        return step_graph(self._model)

    def save(self, path: files.PathLike) -> None:
        """Write the text as UTF-8. The file is replaced whole or not at all."""
        require_rule_text_name(path)
        files.replace(path, str(self).encode())

    @overload
    def export(self, to: Literal["xlsx"], *, output: files.PathLike | None = None) -> bytes: ...  # type: ignore[overload-overlap]

    @overload
    def export(
        self,
        to: str | None = None,
        *,
        template: files.PathLike | None = None,
        output: files.PathLike | None = None,
        **options: Any,
    ) -> str: ...

    def export(
        self,
        to: str | None = None,
        *,
        template: files.PathLike | None = None,
        output: files.PathLike | None = None,
        **options: Any,
    ) -> str | bytes:
        """The rules in another language or format.

        `to` is "sql", "python", "javascript", "c", "java", "prolog", "clips", "pmml", "dmn" or
        "xlsx".

        "sql" takes `dialect`, and `table` for a whole query, to which `view`, `rule`,
        `probabilities` and `steps` add. "prolog" and "clips" take `interactive`. With `name`, an
        export gets its own module, prefix or id. In place of all that, `template` names a jinja2
        file of your own. For a score, `reasons=N` adds the results `reason_1` to `reason_N` to any
        of these. `output` names a file that gets the export too; its suffix can stand for `to`.
        """
        code: str | bytes
        if template is None:
            code = writing.export(self._model, to or target_of(output), options, output)
        elif to is not None or options.keys() - {"reasons"}:
            raise RulebridgeError(
                "a template says all that the export holds", "leave out the target and its options"
            )
        else:
            from rulebridge.formats.template import export_template

            model, _ = writing.with_reasons_if_asked(self._model, None, options)
            code = export_template(model, template)
        if output is not None:
            files.check_output(output, *filter(None, [template]))
            files.replace_export(output, code.encode() if isinstance(code, str) else code)
        return code

    def answer(self, row: Mapping[str, Any]) -> Any:
        """What `predict` gives for one row, as a plain value: a class, a number, a list or None.

        The first call compiles the rules, and later ones take microseconds. Threads can share it.
        """
        return self._answerer.answer(row)

    def predict(self, table: Table) -> pd.Series:
        """The main decision's answer for each row, on the table's index. It may be missing.

        Of a Spark frame, this and the next three methods return that frame with more columns.
        """
        return cast("pd.Series", self._answers(table, "labels"))

    def decide(self, table: Table) -> pd.DataFrame:
        """A column for each let, target and output, on the table's index.

        Numbers are floats, with NaN where they are missing. Any other missing value is None.
        """
        return cast("pd.DataFrame", self._answers(table, "results"))

    def predict_proba(self, table: Table) -> pd.DataFrame:
        """Each row's probabilities, with a column for each class; NaN where no rule answers."""
        return cast("pd.DataFrame", self._answers(table, "probabilities"))

    def fired(self, table: Table) -> pd.Series:
        """The name of the rule that decides each row: its own, `r1`, `r2`, ..., or `otherwise`.

        Under `policy sum` and `policy all`, it is a list of those that fire.
        """
        return cast("pd.Series", self._answers(table, "names"))

    def typicality(self, table: Table) -> pd.Series:
        """Under `policy closest`, each row's relative similarity to its closest rule.

        It is 1 for a perfect match, 0 at the rule's threshold, and down to -1 outside it.
        """
        return cast("pd.Series", self._answers(table, "typicality"))

    def evaluate(
        self,
        table: Table,
        target: str | None = None,
        *,
        positive: Value | None = None,
        by: str | None = None,
        max_shift: float | None = None,
    ) -> Evaluation:
        """Score the rules against the table's column `target`, by default the rules' own.

        A table without that column gives only the rules' shares of the rows, and their shift
        against the stored counts. `positive` is the class to rank and find. `by` names a column
        to group the rows by; dates go by month. Past `max_shift`, the result is `shifted`.
        """
        from rulebridge import sources
        from rulebridge.runtime import in_memory
        from rulebridge.runtime.totals import Survey

        if not isinstance(target, str | int | None):
            raise RulebridgeError("`target` is a column's name", "put the classes into the table")
        column = None if target is None else str(target)
        survey = Survey(self._model.pruned, column, positive, by, max_shift)
        if not sources.is_elsewhere(table):
            return in_memory.scores(survey, table)
        with sources.opened(table) as source:
            return source.scores(survey)

    def explain(
        self, row: Any, *, fixed: Iterable[str] = (), reasons: int | None = None
    ) -> Explanation:
        """Why one row gets its answer, and the smallest change that would give another.

        `row` is a dict, a Series or a table of one row. No change touches the `fixed` attributes.
        A score's leading reasons are cut to `reasons`.
        """
        from rulebridge.analysis.explain import explain

        return explain(self._model, row, fixed=fixed, reasons=reasons)

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule and for `otherwise`, indexed by name."""
        from rulebridge.pages.overview import rule_frame

        return rule_frame(self._model)

    def add(
        self,
        rule: str,
        *,
        before: _Rule | None = None,
        after: _Rule | None = None,
        decision: str | None = None,
    ) -> RuleSet:
        """With one more rule, given as text. By default it is the last.

        Like all edits, this changes only the lines concerned, and knows a rule by its name or by
        its position from 0. It works on the main decision, unless `decision` names another.
        """
        document, own = self._opened(decision)
        return self._edited(document.add(_gap(own, before, after), rule))

    def remove(self, rule: _Rule, *, decision: str | None = None) -> RuleSet:
        """Without a rule, and without the comments beside it and right above it."""
        document, own = self._opened(decision)
        return self._edited(document.remove(_position(own, rule)))

    def replace(self, rule: _Rule, new: str, *, decision: str | None = None) -> RuleSet:
        """With other text for a rule. Its name and lock stay, unless `new` has either."""
        document, own = self._opened(decision)
        return self._edited(document.replace(_position(own, rule), new))

    def move(
        self,
        rule: _Rule,
        *,
        before: _Rule | None = None,
        after: _Rule | None = None,
        decision: str | None = None,
    ) -> RuleSet:
        """With a rule and its comments in another place; by default the last."""
        document, own = self._opened(decision)
        return self._edited(document.move(_position(own, rule), _gap(own, before, after)))

    def rename(self, rule: _Rule, name: str | None, *, decision: str | None = None) -> RuleSet:
        """With another name for a rule, or none."""
        if name == "" or not isinstance(name, str | None):
            raise RulebridgeError(f"{name!r} is not a name", "give some text, or None")
        document, own = self._opened(decision)
        return self._edited(document.rename(_position(own, rule), name))

    def lock(self, rule: _Rule, *, decision: str | None = None) -> RuleSet:
        document, own = self._opened(decision)
        return self._edited(document.lock(_position(own, rule), True))

    def unlock(self, rule: _Rule, *, decision: str | None = None) -> RuleSet:
        document, own = self._opened(decision)
        return self._edited(document.lock(_position(own, rule), False))

    def with_default(self, label: Value | None, *, decision: str | None = None) -> RuleSet:
        """With this class or number after `otherwise`, or without that line."""
        label = getattr(label, "item", lambda: label)()  # from numpy
        if not isinstance(label, Value | None) or label != label:
            raise RulebridgeError(f"{label!r} is not a class", "give one of `classes`, or None")
        return self._edited(self._opened(decision)[0].with_default(label))

    def recount(self, table: Table, target: str | None = None) -> RuleSet:
        """With each rule's counts taken from a table: by class, if it has the rules' classes."""
        return recounted(self, self.evaluate(table, target))

    def graph(self) -> nx.DiGraph[str]:
        """A node for each rule, and an edge from the earlier to the later of two that overlap.

        An edge's `relation` is "subsumes" if the earlier rule's condition includes the later one's,
        else "overrides" if it takes rows from a rule of another class, else "overlaps". A node's
        `earliest` and `latest` are the positions between which moving it changes no answer.
        """
        from rulebridge.analysis.logic.graph import rule_graph

        return rule_graph(self._model)

    def formatted(self) -> RuleSet:
        """In the canonical layout, with every comment."""
        return self._edited(canonical_text(str(self), self._model))

    def _opened(self, decision: str | None) -> tuple[Document, Decision]:
        place = -1 if decision is None else self._model.place_of(decision)
        return Document(str(self), place), self._model.decisions[place]

    def _edited(self, text: str) -> RuleSet:
        model = parse_model(text)
        before = {own.name: own for own in self._model.decisions}
        # Classes that no `target` line lists rank by first appearance, and their rank settles ties.
        for place, new in enumerate(model.decisions):
            old = before.get(new.name, new)
            if new.policy.is_weighted and not same_ranks(old, new):
                kept = [label for label in old.target.classes if label in new.target.classes]
                classes = tuple(dict.fromkeys([*kept, *new.target.classes]))
                line = print_statement(Target(new.name, classes, new.target.kind), model)
                return self._edited(Document(text, place).with_target(line))
        return RuleSet(model, text, self._caveats)

    def _answers(self, table: Table, wanted: Answers) -> Any:
        from rulebridge.runtime.decisions import Decisions

        model = self._model if wanted == "results" else self._model.pruned
        if type(table) is dict and (decisions := Decisions.of_record(model, table)):
            return getattr(decisions, wanted)()

        from rulebridge import sources
        from rulebridge.runtime import in_memory

        if not sources.is_elsewhere(table):
            return in_memory.answers(model, table, wanted)
        with sources.opened(table) as source:
            return source.answers(model, wanted)

    @cached_property
    def _answerer(self) -> Answerer:
        from rulebridge.formats.python.answering import Answerer

        return Answerer(self._model)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled, so a copy compiles its own."""
        return {name: own for name, own in vars(self).items() if name != "_answerer"}

    def __str__(self) -> str:
        if self._text is None:
            self._text = print_model(self._model)
        return self._text

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from rulebridge.pages.overview import rules_html

        return rules_html(self._model)

    def __len__(self) -> int:
        return len(self._model.rules)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._model.rules)

    def __eq__(self, other: object) -> bool:
        return self._model == other._model if isinstance(other, RuleSet) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._model)


def model_of(rules: RuleSet) -> Model:
    """For a function that is handed what should be a rule set."""
    if not isinstance(rules, RuleSet):
        raise RulebridgeError(f"a {type(rules).__name__} is not a rule set", "`load` reads a file")
    return rules.model


def recounted(rules: RuleSet, scores: Evaluation) -> RuleSet:
    """With the counts of the decision that was scored, and of each sum or list that it uses."""
    for flat, rows in scores.watched:
        changed, counted = [], flat.with_counted_rows(rows[: len(flat.outcomes)], scores.all_rows)
        has_counts = any(outcome.counts for outcome in flat.outcomes)
        if flat.picks_a_class and (has_counts or scores.has_classes):
            changed, counted = scores.renewed_counts(flat), flat.as_counted()
        assert counted.counted is not None
        document, _ = rules._opened(str(flat.name))
        rules = rules._edited(document.with_counts(changed, counted.counted))
    return rules


def revised(
    rules: RuleSet, model: Model, origins: Sequence[int | None], decision: str | None = None
) -> RuleSet:
    """With the main decision of `model` in place of one of `rules`, by default the main one.

    As much of the text stays as still fits, and all of the other steps. See `Revision.to`.
    """
    place = -1 if decision is None else rules.model.place_of(decision)
    old = Model.of(rules.model.decisions[place], attributes=rules.model.attributes)
    new = replace(model, expectations=old.expectations, steps=())
    if new == old and new.counted == old.counted:
        return rules
    text = Revision(str(rules), place).to(old, model, origins)
    return RuleSet(model, caveats=rules.caveats)._edited(text)


def _position(decision: Decision, rule: _Rule) -> int:
    names = decision.names[: len(decision.rules)]
    if rule in names:
        return names.index(rule)
    if isinstance(rule, int) and -len(names) <= rule < len(names):
        return rule % len(names)
    raise RulebridgeError(f"there is no rule {quote(rule)}", suggest(rule, names, "rules"))


def _gap(decision: Decision, before: _Rule | None, after: _Rule | None) -> int:
    if before is not None and after is not None:
        raise RulebridgeError("a rule has only one place", "give `before` or `after`")
    if after is not None:
        return _position(decision, after) + 1
    return len(decision.rules) if before in (None, DEFAULT_NAME) else _position(decision, before)
