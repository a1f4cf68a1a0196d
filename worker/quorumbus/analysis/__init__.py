"""Reads definitions and cases without changing them: explanations, graphs, diffs and checks. No I/O."""
