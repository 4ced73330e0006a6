"""Gathers facts about a deployment, from its log or from a server, and says what to fix. It only reads."""
