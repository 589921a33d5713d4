"""A simulated Stretch in a simulated home. Only the judge reads its truth."""
