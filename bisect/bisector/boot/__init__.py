"""One boot's life: flip, restart, ready, sample."""
