"""Looks at one service of a Compose project, and makes its container anew, with Docker's client.

It is sent to hosts as source, so it uses only the standard library of Python 3.8.
"""
