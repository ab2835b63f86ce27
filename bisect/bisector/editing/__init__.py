"""Editors that change one setting in a script or config file, and no other byte."""
