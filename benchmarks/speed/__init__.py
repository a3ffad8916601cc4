"""Process time and peak memory of arhide, compared with other tools: `make bench`."""
