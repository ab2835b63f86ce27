"""Reads and edits the settings of config files, by their paths."""
