"""The programs that are sent to hosts as source: the keeper, the chat load and the git work tree.

Each uses relative imports and the standard library of Python 3.8, and nothing else.
"""
