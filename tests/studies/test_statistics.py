"""The statistics, on runs whose answers can be worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riesz.studies.design import read_design
from riesz.studies.outcome import Outcome
from riesz.studies.statistics import holm, paired, quartiles

INF = np.inf


def test_ten_wins_have_the_exact_p_of_two_in_1024():
    others = np.linspace(1, 2, 10)
    ratio, wins, p = paired(others / np.arange(2, 12), others)
    assert (ratio, wins, p) == pytest.approx((1 / np.sqrt(6 * 7), 10, 2 / 1024))


def test_a_failure_is_the_largest_loss_and_two_failures_tie():
    # The one loss has rank 5 of 5, and 10 of the 32 sign patterns have a rank sum of at most 5.
    assert paired([0.9, 0.8, 0.7, 0.6, INF, INF], [1, 1, 1, 1, 1, INF])[1:] == pytest.approx((4, 20 / 32))
    assert paired([1, 2], [1, 2]) == (1, 0, 1)
    assert paired([INF], [INF]) == (None, 0, 1)
    assert list(quartiles([1, 2, 3, INF])) == [1.75, 2.5, INF]


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_no_correction_and_bonferroni(p):
    assert np.all(p <= holm(p)) and np.all(holm(p) <= len(p) * np.array(p))


@pytest.fixture
def outcome():
    """`dear` has half the error at each step, for three times the evaluations and twice the seconds."""
    spec = {"seeds": 4, "problems": {"heat": {"target": 0.1}}, "variants": {"cheap": {}, "dear": {}}}
    steps, records = np.arange(1, 7), {}
    for seed in range(3):
        for name, gain, evaluations, seconds in (("cheap", 1, 1, 1), ("dear", 2, 3, 2)):
            curve = {"steps": steps, "evaluations": evaluations * steps, "seconds": seconds * steps}
            curve["error"] = 1 / (gain * steps**2)
            records["heat", name, seed] = {"failure": None, "curve": {k: v.tolist() for k, v in curve.items()}}
    records["heat", "cheap", 3] = {"failure": "no partner yet"}
    return Outcome(read_design(spec), records)


@pytest.mark.parametrize(
    ("reading", "median", "wins"),
    [
        ("error at equal steps", 1 / 72, 3),
        ("error at equal evaluations", 1 / 8, 0),
        ("error at equal seconds", 1 / 18, 0),
        ("steps to the target", 3, 3),
        ("seconds to the target", 6, 0),
    ],
)
def test_each_reading_uses_its_own_budget(outcome, reading, median, wins):
    (row,) = (row for row in outcome.rows if (row["reading"], row["variant"]) == (reading, "dear"))
    assert (row["median"], row["wins"], row["seeds"]) == pytest.approx((median, wins, 3))


def test_failed_seeds_count_against_their_variant(outcome):
    for seed in (0, 1):
        outcome.records["heat", "dear", seed] = {"failure": "it broke"}
    row = outcome.table()[1]
    assert (row["median"], row["failed"], row["wins"]) == (INF, "2/3", "1/3")
    assert "it broke" in str(outcome) and "7 of 8 runs finished, and 3 of them failed" in str(outcome)
