"""Durable steps. Each step compiles to a chain of ops, one for each decorator and one for its kind.

A running op is a `Frame`, stored with the case. `machine` enters and finishes frames; an op says only
what is particular to it. Named steps are items, and calls, quorums and timers are the engine's own.
The retry command enters the steps again from the top, and `journal` answers for those that are done.
"""
