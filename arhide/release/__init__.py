"""The row order of a release: checking it, choosing it, and matching rows in any order."""
