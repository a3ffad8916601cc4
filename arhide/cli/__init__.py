"""The command line. Its modules import numpy, rich and the API lazily, so `--help` is quick."""
