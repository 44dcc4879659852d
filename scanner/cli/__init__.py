"""The command line. These modules print, and hold no logic."""
