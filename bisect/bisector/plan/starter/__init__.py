"""Writes a first plan from a launch script, a systemd unit or a config file."""
