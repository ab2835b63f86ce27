"""One module for each kind of config file: how it is parsed, and how it is written."""
