"""Measure a release: what it hides, what it costs, and what a recipient can still learn."""
