"""Experiments on agents: the same task under several conditions, many times, with statistics.

A `scenario` is a small repository whose obvious fix lies in another role's file. Each `trial` runs
an agent in a fresh copy, and `outcomes` reads from the disk and the journal what it did.
"""
