"""Drives cases through real workers and servers while breaking them: `python -m chaos --help`."""
