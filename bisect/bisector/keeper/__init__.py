"""Runs on the target, where it makes every change and can undo it alone.

Standard library only, Python 3.8 and up. It is sent over the link, never installed.
"""
