"""The hand on the target: all changes go through it, and it needs no controller to undo them.

Standard library only, Python 3.8 and up. It is sent over the link, never installed.
"""
