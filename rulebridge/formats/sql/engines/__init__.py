"""Databases. Each is a private one that holds only the rows to be answered."""
