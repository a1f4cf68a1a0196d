"""Redis, the record of every case. It checks and writes; it decides nothing."""
