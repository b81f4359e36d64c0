"""Reviewing rules: exact answers about all possible rows, from the logic layer."""
