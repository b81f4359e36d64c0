"""Rows that are given as dicts, in which an absent key is a missing value."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.model import Domain, Kind, Model
from rulebridge.model.long_numbers import LONG
from rulebridge.model.scalars import parse_day_of_timestamp
from rulebridge.tables.columns import Categories, Column, as_float, looks
from rulebridge.tables.comparisons import compared_columns
from rulebridge.tables.lacking import refuse_difference

_SCALARS = frozenset({str, float, int, bool, type(None), np.float64, date})
_FIRST, _ABSENT = np.array([0]), Categories(np.array([-1]), ())


def read_record(model: Model, row: Mapping[str, Any]) -> dict[str, Column] | None:
    """The columns that the rules test, or None if some value must be converted or checked.

    Making a frame of one row would take ten times as long as running the rules.
    """
    refuse_misspelt_keys(model, row.keys(), model.inputs)
    if not _SCALARS.issuperset(map(type, row.values())) or model.long_numbers:
        return None
    if any(word in row for _, word in model.bare_words):
        return None
    columns: dict[str, Column] = {}
    for name, domain in model.inputs.items():
        attribute, value = model.attribute[name], row.get(name)
        if attribute.kind is Kind.NUMBER and (
            value is None or isinstance(value, float) or (type(value) is int and abs(value) < 1e300)
        ):
            columns[name] = np.array([value], float)
        elif attribute.kind is Kind.DATE and (day := _day(value)) is not None:
            columns[name] = np.array([day])
        elif domain in (Domain.TEXT, Domain.BOOLEAN) and value is None:
            columns[name] = _ABSENT
        elif (domain is Domain.BOOLEAN and type(value) is bool) or (
            domain is Domain.TEXT and type(value) is str and _needs_no_note(model, name, value)
        ):
            columns[name] = Categories(_FIRST, (value,))
        else:
            return None
    if any(abs(row.get(own.left) or 0) >= LONG for own in compared_columns(model, Domain.NUMBER)):
        return None
    note_given_steps(model, [row.keys()])
    return columns


def _day(value: object) -> float | None:
    """None if it is neither a date nor missing."""
    if value is None:
        return np.nan
    day = parse_day_of_timestamp(value) if isinstance(value, str) else value
    return as_float(day) if isinstance(day, date) else None


def _needs_no_note(model: Model, name: str, value: str) -> bool:
    known = model.known_values[name]
    if value in known or model.attribute[name].values:
        return value in known
    return bool(value) and all(looks(value) != looks(own) for own in known)


def refuse_misspelt_keys(model: Model, keys: Collection[Any], wanted: Collection[str]) -> None:
    """Refuse a row that lacks one of `wanted`, and has a key of nearly that name."""
    lacking = tuple(name for name in wanted if name not in keys)
    if not lacking:
        return
    for name in lacking:
        refuse_difference(name, keys, "the row")
    steps = {model.name} if model.is_flat else set(map(str, model.chain.results))
    others = tuple(str(k) for k in keys if k not in model.attribute and k not in steps)
    if slip := _slip(others, lacking):
        raise RulebridgeError(
            f"there is no attribute {quote(slip[0])}",
            f"did you mean {quote(slip[1])}? If that one is missing, give it as None",
        )


def note_given_steps(model: Model, rows: Iterable[Collection[Any]]) -> None:
    """Note a step that some row gives in place of its inputs. `rows` are the keys of each."""
    if not model.steps:
        return
    if given := dict.fromkeys(name for keys in rows for name in given_steps(model, keys)):
        log.warning(
            f"the rules work out {listing(map(quote, given))} from other columns, "
            "and do not use the value that a row gives"
        )


def given_steps(model: Model, keys: Collection[Any]) -> list[str]:
    """The steps that a row with these keys gives in place of their inputs."""
    if not model.steps:
        return []
    given = (name for name in model.chain.results if name in keys and name != model.name)
    return [name for name in given if any(own not in keys for own in model.chain.inputs_of([name]))]


@lru_cache(maxsize=100)
def _slip(keys: tuple[str, ...], lacking: tuple[str, ...]) -> tuple[str, str] | None:
    pairs = ((key, name) for key in keys for name in lacking if key != name)
    return next((pair for pair in pairs if _is_misspelling(*pair)), None)


def _is_misspelling(key: str, name: str) -> bool:
    """Whether they differ only in letter case, in separators, or by a slip of the pen."""
    first, second = (re.sub(r"[\W_]", "", word[:200].casefold()) for word in (key, name))
    if not first or re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False  # `month_1` is no slip for `month_2`
    if first == second:
        return True
    if min(len(first), len(second)) < 3:
        return False
    return sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() >= 0.8
