"""The published methods, one in each module."""
