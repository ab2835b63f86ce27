"""Every sentence about a campaign, written once for the terminal, Markdown and HTML."""
