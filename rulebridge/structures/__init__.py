"""Structures over a table or a rule base, as networkx graphs."""
