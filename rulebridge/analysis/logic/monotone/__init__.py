"""Monotone constraints: the `increasing` and `decreasing` columns of an `aim` line.

A direction speaks of two rows that both have a value in its column, and are equal in all others.
The form of the rules is looked at first, and the solver is asked only where that proves nothing.
"""

from rulebridge.analysis.logic.monotone.proof import Aspect, Break, Direction, proven_directions
from rulebridge.analysis.logic.monotone.trends import directions_of_names

__all__ = ["Aspect", "Break", "Direction", "directions_of_names", "proven_directions"]
