"""Kafka, and an in-memory stand-in for the embedded default. A bus carries records; it decides nothing."""
