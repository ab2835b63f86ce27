"""Decides the next move from the boots so far. It reads no file and no clock."""
