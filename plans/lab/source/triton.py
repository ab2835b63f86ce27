"""Stands in for the installed Triton, so that the audit of its version has one to import."""

__version__ = "3.6.0"
