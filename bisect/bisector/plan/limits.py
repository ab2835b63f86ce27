"""How big a plan may be. Each limit is far above real use, and quick to find broken."""

FILE_BYTES = 2 * 2**20
REQUESTS_BYTES = 16 * 2**20
DEPTH = 40  # of YAML collections, and of variables that refer to variables
VALUES = 60_000  # keys, values and collections, with every alias written out
CHARACTERS = 16 * 2**20  # with every alias written out; again, with every variable filled in
VARIABLE_CHARACTERS = 2**17  # one variable, filled in: as much as Linux passes to a command
TOGGLES = 5_000
STEPS = 500
NAME_CHARACTERS = 100
DIAGNOSTICS = 100
