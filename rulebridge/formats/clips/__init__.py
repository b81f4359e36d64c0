"""CLIPS."""
