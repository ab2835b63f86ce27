"""From a file's bytes to a tree of text in which every value knows its position."""
