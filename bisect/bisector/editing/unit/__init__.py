"""Reads and edits how a systemd unit starts its server."""
