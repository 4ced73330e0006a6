"""A file for each command. `cli/app.py` lists them."""
