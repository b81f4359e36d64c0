"""The column that decides, and each that it needs, as the steps of a draft."""

import re
from collections.abc import Mapping, Sequence

from rulebridge._support.diagnostics import free_name, quote
from rulebridge.formats.reading.branches import add_branches
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.draft import Draft, Local
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.constants import constant
from rulebridge.formats.sql.reader.decisions import Decisions, Lookup, as_branches, lookup_in
from rulebridge.formats.sql.reader.guards import matched
from rulebridge.formats.sql.reader.links import is_beyond_the_row, mentions, needed
from rulebridge.formats.sql.reader.lists import Listed, Lists, add_list, slug
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import TRUTH, Meaning, Role, bare
from rulebridge.formats.sql.reader.places import TooLarge, edge, shown
from rulebridge.formats.sql.reader.query import PREDICTION, Query, full_name
from rulebridge.formats.sql.reader.scores import add_contest, contest_in
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import decides, is_predicate, results
from rulebridge.formats.sql.reader.totals import add_probability, add_sum, sum_in
from rulebridge.formats.sql.vocabulary import DIALECTS, PART
from rulebridge.model import Domain, Model

_OTHER_ROWS = "the query also chooses, joins or groups rows, and the rules answer for every row"


class Steps:
    """One attempt to read the steps. If one must become an input, the caller tries again."""

    def __init__(self, script: Script, draft: Draft, margins: Margins, query: Query) -> None:
        self._script, self._draft, self._margins, self._query = script, draft, margins, query
        for meaning in needed([*query.others, query.main]):
            if meaning.fault and meaning.role is not Role.INPUT:
                self._give_up(meaning, meaning.fault)
            elif meaning.role is Role.STEP and query.is_optional(meaning):
                # An aggregate or the like is best known by the name that it has been given.
                for used in meaning.uses:
                    if used.fault and not (used.item or decides(meaning.node)):
                        self._give_up(meaning, used.fault)
        roots = [own for own in query.others if own.role is Role.STEP]
        self._shares = query.probabilities() if script.is_base else []
        parts = [own for _, own in self._shares if own.role is Role.INLINE]
        self._needed = needed([*roots, query.main, *parts])
        self._steps = [meaning for meaning in self._needed if meaning.role is Role.STEP]
        self._names = Names(script, draft, self._needed)
        self._name_steps()
        self._conditions = Conditions(script, draft, self._names)
        #: What the steps of an export look up by a rule's number, or list.
        self._parts: dict[Meaning, Lookup | Listed] = {}

    def _give_up(self, step: Meaning, fault: Refused) -> None:
        if isinstance(fault, TooLarge) or not self._query.is_optional(step):
            raise fault
        step.role, step.fault = Role.INPUT, fault
        # After `lower(job) AS job`, an input `job` would be mistaken for the table's column.
        if mentions(step.node, step.name) and not any(map(is_beyond_the_row, step.node.walk())):
            step.name = full_name(step.item) if decides(step.node) else shown(step.node, None)

    def _name_steps(self) -> None:
        query, names, draft = self._query, self._names, self._draft
        tagged = {s: query.tags[s.item].name for s in self._steps if s.item in query.tags}
        taken = {*names.inputs.values(), *draft.columns.declared, *tagged.values()}
        names.steps |= tagged
        self._tagged = set(tagged.values())
        if query.main not in tagged:
            name = query.main.name if self._script.is_base else query.name
            if not name or PREDICTION.fullmatch(name):
                declared = draft.target.name if draft.target and not tagged else None
                name = declared or self._script.title or name
            name = name or "class"
            # It may have the name of a column that it, or one of its steps, reads.
            names.steps[query.main] = Local(name) if name in taken else name
            taken.add(name)
        for step in self._steps:
            if step not in names.steps:
                names.steps[step] = free_name(step.name or "step", taken)
                taken.add(names.steps[step])

    def read(self) -> bool:
        """Returns whether each step could be read."""
        outputs = self._outputs() if self._script.is_base else {}
        are_outputs = {output for own in outputs.values() for output in own}
        is_complete = True
        for step in self._steps:
            if step in are_outputs:
                continue
            try:
                self._add(step, outputs.get(step, ()))
            except Refused as refusal:
                if step is self._query.main and not is_complete:
                    break
                self._give_up(step, refusal)
                is_complete = False
        return is_complete

    def _add(self, step: Meaning, outputs: Sequence[Meaning]) -> None:
        node, script, conditions = bare(step.node), self._script, self._conditions
        if self._tagged:
            self._check_hidden([step, *outputs])
        name, is_main = self._names.steps[step], step is self._query.main
        parts = {self._names.steps[own]: self._parts[own] for own in outputs}
        own = self._parts.get(step) or (None if script.is_base else lookup_in(node, script))
        if isinstance(own, list):
            lists = {output: part for output, part in parts.items() if isinstance(part, list)}
            add_list(self._opened(step), own, lists, Decisions(conditions, self._margins))
            return
        lookups = {output: part for output, part in parts.items() if isinstance(part, Lookup)}
        decisions = Decisions(conditions, self._margins, own, lookups)
        decisions.is_last = is_main and not script.is_base
        tag = self._query.tags.get(step.item)
        if tag and tag.kind == "let":
            is_truth = list(map(repr, map(constant, results(node)))) == ["1", "0"]
            decisions.domain = Domain.BOOLEAN if is_truth else Domain.DATE
        rules = own.rule if own else node
        if contest := contest_in(rules):
            add_contest(opened := self._opened(step), contest, conditions, decisions)
        elif not own and (total := sum_in(node, conditions)):
            add_sum(opened := self._opened(step), total, conditions, decisions)
        elif own or is_main:
            branches = as_branches(decisions.branches(rules, self._draft))
            add_branches(opened := self._opened(step), branches)
        else:
            self._draft.define(
                name, as_branches(decisions.branches(rules, self._draft)), edge(node)
            )
            return
        opened.outputs |= dict.fromkeys(lookups)
        if is_main and own and self._shares:
            add_probability(opened, own, self._shares, conditions)

    def _opened(self, step: Meaning) -> DecisionDraft:
        """The tags at the top of a file are those of the draft itself."""
        if step is self._query.main and not self._script.is_base:
            return self._draft
        return self._draft.decision(self._names.steps[step], edge(step.node))

    def _outputs(self) -> Mapping[Meaning, Sequence[Meaning]]:
        """In an export, the steps that go by the same rules are one decision and its outputs."""
        script, query = self._script, self._query
        for meaning in self._needed:
            truth = matched(meaning.node, DIALECTS[script.dialect].forms.truth, script.dialect)
            if truth and is_predicate(bare(truth[0])):
                meaning.node = truth[0]
        lists = Lists(self._needed, self._names.steps, self._conditions, self._margins)
        groups: dict[object, list[Meaning]] = {}
        for step in self._steps:
            if lookup := lookup_in(bare(step.node), script):
                self._parts[step] = lookup
                groups.setdefault(id(lookup.rule), []).append(step)
            elif listed := lists.of(step):
                self._parts[step] = listed
                groups.setdefault(tuple(own.when for own in listed), []).append(step)
        outputs = {}
        for group in groups.values():
            tags = {step: query.tags[step.item].kind for step in group if step.item in query.tags}
            target = max(group, key=lambda step: (tags.get(step) == "target", self._claim(step)))
            others = [step for step in group if step is not target and step is not query.main]
            declared = self._draft.tagged.get(self._names.steps[target])
            order = {own.name: at for at, own in enumerate(declared.gives if declared else ())}
            others.sort(key=lambda step: order.get(self._names.steps[step], len(order)))
            outputs[target] = [step for step in others if tags.get(step, "output") == "output"]
        return outputs

    def _claim(self, step: Meaning) -> tuple[bool, int]:
        """Without tags, a target is known by the part that has its name, as `tmp_risk_rule` has."""
        parts = (own.name.lower() for own in needed([step]) if own.role is Role.INLINE)
        named = rf"{PART}{slug(step.name)}_r(ule|\d+)(_\d+)?$"
        return step is self._query.main, any(re.search(named, name) for name in parts)

    def _check_hidden(self, decision: Sequence[Meaning]) -> None:
        """In rules, a step hides the column of its name from all the other steps."""
        names, own = self._names, self._names.steps[decision[0]]
        seen, pending = set(decision), [use for step in decision for use in step.uses]
        while pending:
            used = pending.pop()
            if used.role is Role.INPUT and (name := names.inputs[used]) in self._tagged - {own}:
                message = f"{quote(name)} is both a column of the table and a step"
                raise Refused(used.node, message, "rename the step in its tag")
            if used.role is Role.INLINE and used not in seen and TRUTH not in used.node.meta:
                seen.add(used)
                pending += used.uses

    def finished(self) -> Model:
        draft, query, conditions = self._draft, self._query, self._conditions
        self._margins.share_out(query.main.node, is_base=self._script.is_base)
        name = self._names.steps[query.main]
        if self._script.is_base:
            model = draft.finish_at(name)
        else:
            model = draft.finish(draft.policy, name, draft.listed)
        if changing := next(query.row_changes(self._needed), None):
            draft.source.caveat(edge(changing), _OTHER_ROWS)
        self._names.report(draft.source, model)
        if conditions.against_null:
            message = "a comparison with NULL is never true or false; IS NULL asks for it"
            draft.source.note(edge(conditions.against_null[0]), message)
        conditions.discrepancies.report(draft.source, model)
        return model
