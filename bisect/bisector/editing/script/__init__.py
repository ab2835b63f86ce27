"""Edits the environment and flags in a launch script, without ever running it."""
