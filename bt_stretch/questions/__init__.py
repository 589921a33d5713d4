"""Embodied question answering: evidence, and the reasoners that weigh it."""
