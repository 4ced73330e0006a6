"""The run explorer and its read model."""
