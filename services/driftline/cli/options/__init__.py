"""The options that several commands share. Each is also a DRIFTLINE_* variable."""
