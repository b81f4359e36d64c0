"""A circuit of gates and binary numbers, kept in an incremental SAT solver."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from pysat.card import CardEnc
from pysat.solvers import Glucose4

from rulebridge._support.validation import require_positive

#: A variable's number, or minus that for its negation.
Lit = int
#: A whole number in binary, lowest digit first.
Bits = list[Lit]

TRUE, FALSE = 1, -1
#: The solver's steps (propagations) for one analysis. Unlike seconds, they are the same each time.
_BUDGET = 150_000_000
_MOST_RETRIED = 40


class Circuit:
    """Gates only define new variables, so they rule nothing out. Equal gates are shared."""

    def __init__(self) -> None:
        self._solver = Glucose4()
        self._solver.add_clause([TRUE])
        self._variables = 1
        self._gates: dict[object, Lit] = {}
        self._solution: list[Lit] = []
        #: How many steps the solver may take. One question may use a quarter of them.
        self.budget = _BUDGET
        #: How many questions were given up.
        self.undecided = 0
        self.steps = 0

    @property
    def spent(self) -> bool:
        return self.steps >= self.budget

    def possible(self, assumptions: Iterable[Lit]) -> bool | None:
        """Whether all `assumptions` can hold at once, or None if that is too hard to tell."""
        found: bool | None = None
        if not self.spent:
            self._solver.prop_budget(min(self.budget - self.steps, self.budget // 4 + 1))
            found = self._solver.solve_limited(list(assumptions))
            self.steps = self._solver.accum_stats()["propagations"]
        self.undecided += found is None
        return found

    def allow(self, steps: int) -> None:
        """Grant so many steps from now on, whatever is left of the budget."""
        self.budget = self.steps + steps

    def solve(self, assumptions: Iterable[Lit]) -> bool | None:
        """The same, and keep the solution for `value`."""
        if found := self.possible(assumptions):
            self._solution = self._solver.get_model()
        return found

    def blamed(self) -> set[Lit]:
        """Of the assumptions just found impossible, some that are so by themselves."""
        return set(self._solver.get_core() or ())

    def needed(self, assumptions: list[Lit], given: list[Lit]) -> list[Lit]:
        """Few of `assumptions`, which with `given` are impossible. Later ones are dropped first."""
        if self.possible(given + assumptions) is not False:
            return assumptions
        blamed = self.blamed()
        kept = [literal for literal in assumptions if literal in blamed]
        for literal in reversed(kept) if len(kept) <= _MOST_RETRIED else ():
            fewer = [other for other in kept if other != literal]
            kept = fewer if self.possible(given + fewer) is False else kept
        return kept

    def value(self, literal: Lit) -> bool:
        """In the last solution that was found. A variable that is in no clause is false."""
        index = abs(literal) - 1
        return (index < len(self._solution) and self._solution[index] > 0) == (literal > 0)

    def variable(self) -> Lit:
        self._variables += 1
        return self._variables

    def require(self, *any_of: Lit) -> None:
        self._solver.add_clause(any_of)

    def few(self, number: int, most: int) -> list[Lit]:
        """So many new variables, of which at most `most` hold."""
        literals = [self.variable() for _ in range(number)]
        counter = CardEnc.atmost(literals, most, top_id=self._variables)
        self._variables = max(self._variables, counter.nv)
        self._solver.append_formula(counter.clauses)
        return literals

    def all_of(self, literals: Iterable[Lit]) -> Lit:
        parts = frozenset(literals) - {TRUE}
        if FALSE in parts or any(-part in parts for part in parts):
            return FALSE
        if len(parts) < 2:
            return next(iter(parts), TRUE)
        if parts not in self._gates:
            gate = self._gates[parts] = self.variable()
            for part in parts:
                self.require(-gate, part)
            self.require(gate, *(-part for part in parts))
        return self._gates[parts]

    def any_of(self, literals: Iterable[Lit]) -> Lit:
        return -self.all_of(-literal for literal in literals)

    def witness(self, literals: Iterable[Lit]) -> Lit:
        """A literal to assume where one of `literals` must hold. It costs less than `any_of`."""
        gate = self.variable()
        self.require(-gate, *literals)
        return gate

    def choice(self, condition: Lit, then: Lit, otherwise: Lit) -> Lit:
        if then == otherwise or condition == TRUE:
            return then
        if condition == FALSE:
            return otherwise
        if abs(then) == TRUE:
            return then * self.any_of([condition, then * otherwise])
        if abs(otherwise) == TRUE:
            return self.choice(-condition, otherwise, then)
        key = condition, then, otherwise
        if key not in self._gates:
            gate = self._gates[key] = self.variable()
            for sign in (1, -1):
                self.require(-condition, -sign * then, sign * gate)
                self.require(condition, -sign * otherwise, sign * gate)
        return self._gates[key]

    def either(self, condition: Lit, then: Bits, otherwise: Bits) -> Bits:
        return [self.choice(condition, a, b) for a, b in _aligned(then, otherwise)]

    def total(self, weighed: Iterable[tuple[int, Lit]]) -> Bits:
        """The sum of the weights whose literals hold, by full adders."""
        columns: list[deque[Lit]] = []
        for weight, literal in weighed:
            columns += (deque() for _ in range(weight.bit_length() - len(columns)))
            for column, digit in zip(columns, constant(weight), strict=False):
                if digit == TRUE:
                    column.append(literal)
        digits, carries = list[Lit](), list[Lit]()
        while len(digits) < len(columns) or carries:
            column = columns[len(digits)] if len(digits) < len(columns) else deque()
            column.extend(carries)
            carries = []
            while len(column) > 1:
                a, b, c = column.popleft(), column.popleft(), column.popleft() if column else FALSE
                differ = self.choice(a, -b, b)
                column.append(self.choice(differ, -c, c))
                carries.append(self.choice(differ, c, a))
            digits.append(column[0] if column else FALSE)
        return digits

    def add(self, *numbers: Bits) -> Bits:
        return self.total((1 << place, d) for bits in numbers for place, d in enumerate(bits))

    def greater(self, first: Bits, second: Bits) -> Lit:
        above = FALSE
        for a, b in _aligned(first, second):
            above = self.choice(a, self.any_of([-b, above]), self.all_of([-b, above]))
        return above

    def at_least(self, number: Bits, least: int) -> Lit:
        return self.greater(number, constant(least - 1)) if least > 0 else TRUE

    def equal(self, first: Bits, second: Bits) -> Lit:
        return self.all_of(self.choice(a, b, -b) for a, b in _aligned(first, second))


def budget_for(effort: float) -> int:
    require_positive("effort", effort)
    return int(min(effort, 1e9) * _BUDGET)


def constant(number: int) -> Bits:
    return [TRUE if number >> place & 1 else FALSE for place in range(number.bit_length())]


def _aligned(first: Sequence[Lit], second: Sequence[Lit]) -> Iterable[tuple[Lit, Lit]]:
    return zip_longest(first, second, fillvalue=FALSE)
