"""The PostgreSQL maintenance scanner. The public surface is listed in docs/compatibility.md."""
