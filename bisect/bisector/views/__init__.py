"""Terminal, Markdown, HTML and JSON: pure functions of a campaign's state."""
