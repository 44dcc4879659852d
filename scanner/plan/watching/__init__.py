"""Working out, from a check's plan, which owners a write to each table can affect."""
