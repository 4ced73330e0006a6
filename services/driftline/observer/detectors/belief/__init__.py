"""How confidence moves against evidence."""
