"""Settings for the tests and the doctests."""

import os

# Test workers already fill the cores, and no test has a screen.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
