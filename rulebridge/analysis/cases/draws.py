"""Random rows for a whole rule base, with values that matter to it."""

from datetime import date

import numpy as np

from rulebridge.analysis.crossings.gauges import tests_of
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.analysis.crossings.values import constants_of, is_continuous, named_values
from rulebridge.model import Attribute, Kind, Value, values_in
from rulebridge.tables.columns import Floats, as_float

_NUMBERS = [0, 0, 1, 1, 2, 3, -1, -2, 0.5, 1.5, 2.5, -0.5, -2.5, 0.1, 10, 100]
_DAYS = [
    *(date(year, 2, 29) for year in (2000, 2004, 2024)),
    *(date(year, 2, 28) for year in (2023, 2024, 2025)),
    *(date(year, 3, 1) for year in (2023, 2024, 2025)),
    *(date(1969, 12, 31), date(2000, 1, 1), date(2024, 12, 31)),
]
_FIRST_DAY, _LAST_DAY = as_float(date(1940, 1, 1)), as_float(date(2040, 1, 1))


class Draws:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.rng = np.random.default_rng(0)
        self._constants = constants_of(sheet.chain)
        self._tested: dict[str, list[Value]] = {}
        for test in tests_of(sheet.chain.steps):
            self._tested.setdefault(test.attribute, []).extend(values_in(test))
        self._stock = [self._stock_of(attribute) for attribute in sheet.attributes]

    def rows(self, size: int) -> Floats:
        """Half of the rows have no missing cell."""
        cells = np.empty((size, len(self._stock)))
        for column, stock in enumerate(self._stock):
            cells[:, column] = self.rng.choice(stock, size)
        gaps = self.rng.choice([0, 0, 0.1, 0.3], (size, 1))
        return np.where(self.rng.random(cells.shape) < gaps, np.nan, cells)

    def _stock_of(self, attribute: Attribute) -> Floats:
        """Cells to draw from, with an equal share from each of several sources."""
        name, rng, size = attribute.name, self.rng, 500

        def cells(values: list[Value]) -> Floats:
            return rng.choice([self._sheet.cell(name, value) for value in values], size)

        tested = self._tested.get(name, [])
        if not is_continuous(attribute):
            plain = [*attribute.values, *tested]
            others = named_values(self._sheet.model, name, {})
            return np.concatenate([cells(others), cells(plain or others), cells(plain or others)])
        is_date = attribute.kind is Kind.DATE
        common: list[Value] = [*_DAYS] if is_date else [*_NUMBERS]
        constants = [value for value in self._constants if isinstance(value, date) == is_date]
        near = cells(tested or constants or common)
        if is_date:
            spread = rng.integers(int(_FIRST_DAY), int(_LAST_DAY), size)
            moved = near + rng.choice([-400, -30, -1, 1, 30, 400], size)
            moved = np.clip(moved, as_float(date.min), as_float(date.max))
        else:
            spread = np.round(rng.choice([-1, 1, 1], size) * 10 ** rng.uniform(-1, 5, size), 2)
            moved = np.round(near * rng.uniform(0.5, 1.5, size) + rng.uniform(-1, 1, size), 2)
        sources = [cells(common), near, moved, spread]
        if attribute.range is not None:
            sources.append(np.round(rng.uniform(*attribute.range, size), 2))
        return np.concatenate(sources)
