"""One small module a command; the only place that wires real things together."""
