"""The kinds of service manager."""
