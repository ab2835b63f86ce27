"""The kinds of host, and the link to the keeper on each."""
