"""Tree files to running py_trees. Knows nothing of robots."""
