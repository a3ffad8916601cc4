"""Data in several files, processed one partition at a time, in this process or on Dask workers."""
