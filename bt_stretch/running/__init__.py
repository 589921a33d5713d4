"""A connected robot and the runs on it: options, wiring, reports and outputs."""
