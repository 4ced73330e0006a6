"""The logs that agents and their tools write, a file for each format."""
