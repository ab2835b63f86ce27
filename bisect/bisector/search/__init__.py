"""Observations in; the next boot or a verdict out. No I/O and no clock."""
