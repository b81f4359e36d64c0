"""A training table as typed columns and bitsets, shared by every learner and the lattice."""
