"""Where the arm can go, and what it should take hold of or put down on."""
