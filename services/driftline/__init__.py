"""driftline: live drift, contract and loop signals for multi-agent LLM systems."""
