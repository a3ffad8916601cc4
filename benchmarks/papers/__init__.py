"""The experiments of the four papers: `python -m benchmarks.papers`, or `make tables`."""

import os

# As on the command line: BLAS threads only slow down small matrix products.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
