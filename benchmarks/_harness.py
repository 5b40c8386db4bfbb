"""Timing, memory caps and target lines for the benchmarks. Import it before NumPy.

Everything runs on one thread and is timed in CPU seconds, so that ratios carry over.
"""

import multiprocessing
import os
import resource
import time
import tracemalloc
from pathlib import Path

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_time(work, repeats=5):
    """The least CPU time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(work):
    """The most memory that a call holds at once, beyond what was there before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def capped(work, *, seconds=300, gigabytes=8):
    """Run a peer in a child process under limits. Gives its result, or None and prints why."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        resource.setrlimit(resource.RLIMIT_AS, (gigabytes << 30, gigabytes << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        try:
            sender.send((work(), None))
        except Exception as error:
            sender.send((None, f"{type(error).__name__}: {error}"[:100]))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        result, failure = receiver.recv()
    except EOFError:
        result, failure = None, f"stopped at {seconds} s or {gigabytes} GiB"
    process.join()
    if failure:
        print(f"  peer failed: {failure}", flush=True)
    return result


def target(name, measured, *, at_most=None, at_least=None):
    """Print a measured figure beside its target."""
    met = measured <= at_most if at_least is None else measured >= at_least
    goal = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {measured:.4g} ({goal})", flush=True)
