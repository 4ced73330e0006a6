"""The log: Kafka and SQLite behind one small protocol."""
