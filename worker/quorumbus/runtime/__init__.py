"""The worker: it moves records between the bus, the engine, the store and the handlers."""
