"""The inside of `SqliteLog`: its folder, its tables and their upkeep. Start at `store`."""
