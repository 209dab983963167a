import math

import pytest

from attnlab.analysis.compare import Result, compare
from attnlab.analysis.statistics import holm, mean_interval, t_critical, welch


def test_critical_values_match_the_tables():
    got = [t_critical(freedom) for freedom in (1, 2, 7, 30, 499)]
    assert got == pytest.approx([12.706, 4.303, 2.365, 2.042, 1.965], abs=1e-3)


def test_interval():
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((3, 1.9632), abs=1e-4)
    assert mean_interval([2.0, 2.0]) == (2, 0)
    assert mean_interval([2.0]) == (2, None)
    assert mean_interval([]) == (None, None)


def test_welch_on_students_sleep_data():
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    assert welch(first, second) == pytest.approx(0.07939, abs=1e-5)
    assert welch([1.0], second) is None
    assert (welch([1.0, 1.0], [1.0, 1.0]), welch([1.0, 1.0], [2.0, 2.0])) == (1, 0)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def results(scores, status="finished", task="", **settings):
    settings = {key.replace("_", "."): value for key, value in settings.items()}
    return [
        Result("", status, seed=i, settings=settings, score=s, task=task)
        for i, s in enumerate(scores)
    ]


def verdicts(runs, **options):
    return {group.name: group.verdict for group, _ in compare(runs, **options)}


def test_verdicts():
    runs = (
        results([1, 1.1, 0.9], a_b=1)
        + results([1.2, 0.8, 1.1], a_b=2)
        + results([5, 5.1, 5.2], a_b=3)
    )
    runs += (
        results([9.0], a_b=4) + results([1, 1.1, 0.9], a_b=5) + results([0, 0], task="other", a_b=6)
    )
    assert list(verdicts(runs).values()) == [
        *("best mean", "within noise of best", "worse than best", "too few seeds"),
        *("within noise of best", ""),
    ]


def test_nan_repeats_and_failures_are_counted_but_not_averaged():
    runs = results([1.0, 3.0, math.nan, None], a_b=1) + results([1.0], a_b=1)
    [(group, _)] = compare(runs + results([7.0], "failed", a_b=1))
    assert (group.runs, group.seeds, group.mean) == (6, 2, 2)
    assert group.statuses == {"finished": 5, "failed": 1}


def test_each_variant_at_its_best_rate():
    runs = results([2, 2], a_b=1, optimizer_lr=1) + results([1, 1], a_b=1, optimizer_lr=2)
    runs += results([3, 3], a_b=2, optimizer_lr=1) + results([0], a_b=2, optimizer_lr=2)
    runs += results([None], "failed", a_b=2, optimizer_lr=2)
    assert list(verdicts(runs, best_lr=True)) == ["a.b=1 optimizer.lr=2", "a.b=2 optimizer.lr=1"]


def test_runs_that_stop_at_the_target_are_judged_by_their_steps():
    def stopped(score, steps, **settings):
        runs = results([score] * len(steps), **settings)
        for run, step in zip(runs, steps, strict=True):
            run.stops, run.solved = True, step and {"step": step, "seconds": 1}
        return runs

    runs = stopped(0.09, [200, 240, 200], optimizer_lr=1)
    runs += stopped(0.01, [600, 640, 600], optimizer_lr=2)
    runs += stopped(0.01, [200, 280, 200], optimizer_lr=3)
    runs += stopped(2.0, [None, None, None], optimizer_lr=4)
    assert list(verdicts(runs).values()) == [
        *("fewest steps", "more steps than best", "within noise of best", "worse than best")
    ]
    assert list(verdicts(runs, best_lr=True)) == ["optimizer.lr=1"]
