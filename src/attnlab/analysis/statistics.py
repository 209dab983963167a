"""Means, intervals and tests over seeds. SciPy is avoided: once installed, it slows every start."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance

lazy import mpmath

LEVEL = 0.05


def is_better(metric: str, a: float, b: float) -> bool:
    """Losses are better lower, and every other score higher."""
    return a < b if metric.endswith("loss") else a > b


def t_tails(t: float, freedom: float) -> float:
    """The probability that Student's t is further from 0 than this."""
    return float(mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True))


@cache
def t_critical(freedom: int) -> float:
    low, high = 1.9, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if t_tails(middle, freedom) > LEVEL else (low, middle)
    return low


def mean_interval(values: Sequence[float]) -> tuple[float | None, float | None]:
    """The mean, and the half-width of its 95% interval. Each is None with too few values."""
    if len(values) < 2:
        return (values[0] if values else None), None
    mean, n = fmean(values), len(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, t_critical(n - 1) * math.sqrt(squares / (n - 1) / n)


def welch(a: Sequence[float], b: Sequence[float]) -> float | None:
    """The p-value of Welch's test that two means are equal, or None with too few values."""
    if min(len(a), len(b)) < 2:
        return None
    gap, (va, vb) = fmean(a) - fmean(b), (variance(x) / len(x) for x in (a, b))
    if va + vb == 0:
        return float(a[0] == b[0])
    share = va / (va + vb)
    freedom = 1 / (share**2 / (len(a) - 1) + (1 - share) ** 2 / (len(b) - 1))
    return t_tails(gap / math.sqrt(va + vb), freedom)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for being several tests, so that trying many variants finds no false winner."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, i in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[i] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[i]))
    return adjusted
