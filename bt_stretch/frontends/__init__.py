"""Where requests come from: the terminal, the microphone and Discord."""
