"""Events, their fold into state, redaction and git checkpoints."""
