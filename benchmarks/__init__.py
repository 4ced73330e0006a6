"""Measurements and fault drills. `make bench`, `make chaos` and `make eval` run them."""
