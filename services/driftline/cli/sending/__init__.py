"""Delivers turns and outcomes to a gateway or to Kafka."""
