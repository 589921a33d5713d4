"""Ways to watch a run. They read events and nothing else."""
