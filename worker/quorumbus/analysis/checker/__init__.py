"""Explores what can happen to one case of a definition, with the real engine.

`unknowns` replaces all that depends on data. `stage` lists and plays the moves that the world can make,
`search` tries them in every order or else in a sample of orders, and `witnesses` keeps the best example
of each finding. `report` words the findings, each with a script from `scripts`.
"""
