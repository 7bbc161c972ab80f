"""Timings beside peers. `python -m benchmarks` runs the main ones."""
