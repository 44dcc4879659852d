"""Work that runs to an end in the foreground: `audit`, `sweep` and `request`."""
