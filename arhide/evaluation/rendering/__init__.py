"""Render an evaluation as sentences, as JSON and as an HTML page."""
