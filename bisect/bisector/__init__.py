"""Finds which setting makes a live service fail now and then."""
