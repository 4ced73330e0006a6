"""Recall, false pages and delay of each detection rule, on generated and recorded runs."""
