"""A package, so that no stray `tests` of an installed library can shadow it."""
