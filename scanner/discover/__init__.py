"""Finding a database's derived values: guess formulas, test them on a sample, and rank them."""
