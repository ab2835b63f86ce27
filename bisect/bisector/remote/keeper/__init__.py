"""The keeper. It makes every change on a host, and can undo them all with no controller.

Standard library only, Python 3.8 and up. It is sent over the link, never installed.
"""
