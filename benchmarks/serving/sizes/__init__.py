"""The parts of large_inputs.py. Each takes a launcher, and yields the rows of a table."""
