"""Everything that crosses the wire or is stored: turns, controls, outputs and the policy."""
