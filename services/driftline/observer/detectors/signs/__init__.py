"""Weaker evidence of trouble. A sign alerts nobody, and marks a turn worth reading."""
