"""What a solve may spend."""

from dataclasses import dataclass

from riesz.numerics.contract import Run

MAX_CELLS = 4000
SMALLEST = 2.0**-44  # the narrowest patch, as a share of the domain


class Exhausted(Exception):
    """The solve must stop, though the problem may well have a solution. The text says why."""


@dataclass(frozen=True)
class Budget:
    run: Run
    bytes: float

    def check(self, needed: float = 0) -> None:
        if self.run.remaining < 0:
            raise Exhausted(f"the time limit of {self.run.time_limit:g} s ran out")
        if needed > self.bytes:
            raise Exhausted(
                f"the next mesh needs {needed / 1e9:.2g} GB of memory, and the limit is {self.bytes / 1e9:g} GB "
                "(the setting 'memory')"
            )
