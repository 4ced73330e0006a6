"""`driftline lab` and its subcommands."""
