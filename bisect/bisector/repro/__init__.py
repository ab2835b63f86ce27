"""The kinds of repro."""
