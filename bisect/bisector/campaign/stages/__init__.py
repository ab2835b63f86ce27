"""One module for each kind of node. Each picks up from the journal, so it can be run again."""
