"""Fits a policy to runs that are known to be good."""
