"""Placement of single items against fixed points."""
