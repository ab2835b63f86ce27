"""The commands, and their ties to signals, the terminal and the clock."""
