"""The life of a finding: its states, the one function that moves it, and acting on that."""
