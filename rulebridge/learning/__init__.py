"""Learning rules from a table, refining them, and the concept lattice."""
