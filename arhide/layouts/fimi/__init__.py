"""The `fimi` layout: one transaction on each line, with whitespace between its items."""
