"""Programs that are timed, or do the timing. Each runs by its path and imports no arhide."""
