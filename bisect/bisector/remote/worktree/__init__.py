"""The program that moves a git work tree between commits, and back to how it was found.

It runs on the target: standard library only, Python 3.8 and up, relative imports only.
"""
