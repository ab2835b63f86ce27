"""The few frozen values that every layer shares."""
