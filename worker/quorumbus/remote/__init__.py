"""A pool: serves remote capabilities from their task topics. docs/remote-workers.md has the protocol."""
