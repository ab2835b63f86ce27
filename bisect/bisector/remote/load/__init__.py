"""The chat load: concurrent, streamed, multi-turn conversations with tools.

This package's source is sent to the repro's host and run there, so it keeps to the standard
library of Python 3.8, relative imports and no data files.
"""
