"""A campaign: its gates, its stages and its endings."""
