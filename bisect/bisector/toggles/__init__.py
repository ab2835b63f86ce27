"""The kinds of toggle, and the files and commands that a set of flips comes to."""
