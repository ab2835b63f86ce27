"""The controller's side of leases and restoring."""
