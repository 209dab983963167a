"""Group runs by the settings that differ, and compare the groups over their seeds."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from attnlab.analysis.statistics import LEVEL, holm, is_better, mean_interval, welch

RATE = "optimizer.lr"


@dataclass
class Result:
    """One run, as a comparison sees it."""

    path: str
    status: str
    error: str | None = None
    seed: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # flat; all that can change a score
    task: str = ""  # scores are compared only within one task
    metric: str = "val/loss"
    score: float | None = None
    chance: float | None = None
    guess: float | None = None  # of guessing among the tokens shown
    target: float | None = None
    solved: dict[str, float] | None = None  # the first validation that reached the target
    stops: bool = False  # at the target, which is in `metric`
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Group:
    name: str
    settings: dict[str, Any]
    metric: str
    runs: int
    statuses: dict[str, int]
    seeds: int  # distinct seeds with a final score
    scores: list[float]
    mean: float | None
    interval: float | None  # the half-width of the 95% interval of the mean
    chance: float | None
    guess: float | None
    solved: int | None  # of `attempts`
    attempts: int  # distinct seeds, however they ended
    steps_to_solve: float | None  # medians over the seeds that did
    seconds_to_solve: float | None
    stopped_at: list[float]  # each seed's step, if they all stopped at the target; else empty
    verdict: str = ""
    p_value: float | None = None


def compare(results: list[Result], best_lr: bool = False) -> list[tuple[Group, list[Result]]]:
    alike = defaultdict(list)
    for result in results:
        alike[repr(sorted(result.settings.items()))].append(result)
    sets = list(alike.values())
    keys = _telling_keys([runs[0].settings for runs in sets])
    groups = [(_summarise(runs, keys), runs) for runs in sets]
    groups.sort(key=lambda pair: [_sort_key(pair[0].settings.get(key)) for key in keys])
    if best_lr:
        variants = defaultdict(list)
        for group, runs in groups:
            variants[repr(sorted((runs[0].settings | {RATE: None}).items()))].append((group, runs))
        groups = [min(rates, key=lambda pair: _rank(pair[0])) for rates in variants.values()]
    tasks = defaultdict(list)
    for group, runs in groups:
        if group.mean is not None:
            tasks[runs[0].task, group.metric].append(group)
    for rivals in tasks.values():
        _judge(rivals)
    return groups


def scored(runs: list[Result]) -> list[Result]:
    """Finished runs with a finite score, one for each seed: a repeat is no new evidence."""
    good = (
        r for r in runs if r.status == "finished" and r.score is not None and math.isfinite(r.score)
    )
    return list({run.seed: run for run in good}.values())


def _summarise(runs: list[Result], keys: list[str]) -> Group:
    first, counted = runs[0], scored(runs)
    scores = [run.score for run in counted if run.score is not None]
    solved = list(
        {run.seed: run.solved for run in runs if run.solved and run.status != "failed"}.values()
    )
    settings = {key: first.settings[key] for key in keys if key in first.settings}
    mean, interval = mean_interval(scores)
    attempts = len({run.seed for run in runs})
    stopped = [run.solved["step"] for run in counted if run.solved and run.stops]
    name = " ".join(f"{key}={value}" for key, value in settings.items())
    return Group(
        name=name or ("all runs" if first.settings else "unreadable"),
        settings=settings,
        metric=first.metric,
        runs=len(runs),
        statuses=dict(Counter(run.status for run in runs)),
        seeds=len(scores),
        scores=scores,
        mean=mean,
        interval=interval,
        chance=next((run.chance for run in runs if run.chance is not None), None),
        guess=next((run.guess for run in runs if run.guess is not None), None),
        solved=None if first.target is None else len(solved),
        attempts=attempts,
        steps_to_solve=median(row["step"] for row in solved) if solved else None,
        seconds_to_solve=median(row["seconds"] for row in solved) if solved else None,
        stopped_at=stopped if len(stopped) == attempts else [],
    )


def _telling_keys(variants: list[dict[str, Any]]) -> list[str]:
    """The keys that differ, less those that only follow from a choice such as `model=`."""
    variants = [variant for variant in variants if variant]
    keys = dict.fromkeys(key for variant in variants for key in variant)

    def kinds(names: list[str]) -> int:
        return len({repr([variant.get(name) for name in names]) for variant in variants})

    choices: list[str] = []
    for key in keys:
        if "." not in key and kinds([*choices, key]) > kinds(choices):
            choices.append(key)
    return choices + [key for key in keys if kinds([*choices, key]) > kinds(choices)]


def _sort_key(value: Any) -> tuple[float, str]:
    return (value, "") if type(value) in (int, float) else (math.inf, str(value))


def _steps(group: Group) -> float:
    return fmean(group.stopped_at or [math.inf])


def _badness(group: Group) -> float:
    """The mean score, signed so that lower is better."""
    if group.mean is None:
        return math.inf
    return -group.mean if is_better(group.metric, 1, 0) else group.mean


def _rank(group: Group) -> tuple[bool, float, float, float]:
    """Any score first, then few failures, few steps to stop at the target, and a good score."""
    failed = group.statuses.get("failed", 0) / group.runs
    return group.mean is None, failed, _steps(group), _badness(group)


def _judge(rivals: list[Group]) -> None:
    """Variants that all stopped at the target differ in score by luck alone, so they race."""
    if len(rivals) < 2:
        return
    racing = sum(bool(group.stopped_at) for group in rivals) > 1
    best = min(rivals, key=_steps if racing else _badness)
    best.verdict = "fewest steps" if racing else "best mean"
    if best.seeds < 2:
        best.verdict = "too few seeds"
    tested = []
    for group in rivals:
        if group is not best:
            if racing and group.stopped_at:
                behind, p_value = "more steps than best", welch(group.stopped_at, best.stopped_at)
            else:
                behind, p_value = "worse than best", welch(group.scores, best.scores)
            group.verdict = "too few seeds" if p_value is None else behind
            if p_value is not None:
                tested.append((group, p_value))
    for (group, _), p_value in zip(tested, holm([p for _, p in tested]), strict=True):
        group.p_value = p_value
        if p_value >= LEVEL:
            group.verdict = "within noise of best"
