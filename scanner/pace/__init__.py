"""How large the next page is, when it may start, and what holds it back."""
