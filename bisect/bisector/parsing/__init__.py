"""Reads the YAML of a plan: its files, values and variables, with a position for each mistake."""
