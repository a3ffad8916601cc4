"""Timings beside peers, the quality of the search, and the papers' experiments."""
