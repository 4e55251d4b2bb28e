"""Solve the examples under default settings, and check each against something independent.

python benchmarks/examples.py [NAME ...] [--method M] [--keep FOLDER]
"""

import argparse
import sys
import time
from pathlib import Path

from example_checks import error

import riesz
from riesz.examples import files

LEEWAY = 3  # the checks sample the error


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(files()))
    parser.add_argument("--method")
    parser.add_argument("--time-limit", type=float)
    parser.add_argument("--keep", type=Path, help="save the solutions here, for gallery.py")
    options, wrong = parser.parse_args(), 0
    for name in options.names:
        start = time.process_time()
        try:
            solution = riesz.solve(riesz.example(name), method=options.method, time_limit=options.time_limit)
        except (riesz.ConvergenceError, riesz.ProblemError) as failure:
            good, note = False, str(failure)
        else:
            seconds, measured = time.process_time() - start, error(name, solution)
            good = measured <= LEEWAY * solution.tol
            note = f"{solution.method:9}error {measured:.1e}  estimate {solution.error:.1e}  {seconds:5.1f} CPU s"
            if options.keep:
                options.keep.mkdir(exist_ok=True)
                solution.save(options.keep / f"{name}.npz")
        wrong += not good
        print(f"{'ok' if good else 'FAIL':5}{name:19}{note}", flush=True)
    print(f"{len(options.names) - wrong} of {len(options.names)} right")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
