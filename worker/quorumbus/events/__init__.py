"""What travels on the bus: CloudEvents in, CloudEvents out, and the inbox's own messages."""
