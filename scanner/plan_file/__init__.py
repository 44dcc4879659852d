"""The file that `scanner plan` writes and `scanner apply` reads."""
