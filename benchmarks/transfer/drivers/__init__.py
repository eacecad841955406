"""The libraries that are measured from Python. `python -m drivers LIBRARY JOB` runs one job."""
