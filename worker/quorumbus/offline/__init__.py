"""The engine on a virtual clock, with no bus and no store."""
