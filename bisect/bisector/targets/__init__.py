"""The plan read against its targets: what is there as found, and what each flip changes."""
