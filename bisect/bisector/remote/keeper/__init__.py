"""The agent that runs on each host. It makes every change, and can undo them with no controller.

Standard library only, Python 3.8 and up. It is sent over the link, never installed.
"""
