"""Where the base can go, and how it gets there."""
