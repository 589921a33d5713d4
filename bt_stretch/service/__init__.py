"""One robot that stays connected, and the runs that wait their turn on it."""
