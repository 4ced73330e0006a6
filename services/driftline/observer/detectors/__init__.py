"""What watches a run. `observer/state.py` lists them."""
