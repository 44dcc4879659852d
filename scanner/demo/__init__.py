"""The demo: a throwaway server, the reference application, and the show."""
