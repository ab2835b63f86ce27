"""The Python interface. Import its names from `bisector`; the command line calls it too."""
