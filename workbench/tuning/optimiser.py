"""Bayesian optimisation over a grid: chooses which points to measure next, a batch at a time.

A Gaussian process predicts each point's time from those measured so far, and how sure it is. The
next point is the one that could plausibly be fastest: the lowest confidence bound.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Point = tuple[int, ...]  # for each axis, the place of its value
Floats = NDArray[np.float64]

_FIRST_POINTS = 12  # that are measured before the model is asked
_MOST_MODELLED = 256  # The model's cost is cubic in them.
_MOST_FITTED = 96  # Its weights are fitted on these, by many factorisations.
_MOST_CANDIDATES = 8192  # A larger grid is sampled.
_MOST_SAMPLES = 32  # of it that hold no allowed point, before it counts as exhausted
_EXPLORATION = 1.5  # standard deviations
_NOISE = 0.01  # the variance that no model explains, as a share of all


class Optimiser:
    """An `ordered` axis is one of numbers, whose neighbouring values are likely to be alike.

    Only points that are `allowed` are proposed, each once. The `first` come before any other. If
    they are `trusted` to be good, the search sets out from them, and otherwise from all over.
    """

    def __init__(
        self,
        lengths: Sequence[int],
        ordered: Sequence[bool],
        allowed: Callable[[Point], bool],
        first: Sequence[Point] = (),
        *,
        trusted: bool = False,
        seed: int = 0,
    ) -> None:
        self._lengths, self._ordered = np.array(lengths, int), np.array(ordered, bool)
        self._allowed, self._first, self._trusted = allowed, first, trusted
        self._random = np.random.default_rng(seed)
        self._seen: set[Point] = set()
        self._times: dict[Point, float] = {}
        self._weights = np.full(len(lengths), 0.5)

    def tell(self, point: Point, time: float) -> None:
        """A point that failed takes an infinite time."""
        self._seen.add(point)
        self._times[point] = time

    def ask(self, count: int) -> list[Point]:
        """That many new points, or fewer if no more are found."""
        batch = self._take(self._first, count)
        for _ in range(_MOST_SAMPLES):
            if not (wanted := count - len(batch)):
                break
            if sum(map(math.isfinite, self._times.values())) >= _FIRST_POINTS:
                batch += self._most_promising(self._candidates(), wanted)
                continue
            if self._trusted:
                batch += self._take(self._near(self._first, 4 * wanted), wanted)
            batch += self._take(self._candidates(), count - len(batch))
        return batch

    def _take(self, points: Iterable[Point], count: int) -> list[Point]:
        return list(itertools.islice(filter(self._claim, points), count))

    def _claim(self, point: Point) -> bool:
        is_new = point not in self._seen
        self._seen.add(point)
        return is_new and self._allowed(point)

    def _ranking(self) -> list[Point]:
        return sorted(self._times, key=self._times.__getitem__)

    def _candidates(self) -> list[Point]:
        """In random order: all the new points, or some near the fastest and some from anywhere."""
        lengths, half = self._lengths.tolist(), _MOST_CANDIDATES // 2
        if math.prod(lengths) <= _MOST_CANDIDATES:
            points = list(itertools.product(*map(range, lengths)))
        else:
            anywhere = self._random.integers(lengths, size=(half, len(lengths)))
            points = [*map(tuple, anywhere.tolist()), *self._near(self._ranking()[:8], half)]
        new = [point for point in dict.fromkeys(points) if point not in self._seen]
        return [new[index] for index in self._random.permutation(len(new))]

    def _near(self, points: Sequence[Point], count: int) -> list[Point]:
        """Each is one of the points, with about two axes changed."""
        if not points:
            return []
        random, lengths = self._random, self._lengths
        origins = np.array(points, int)[random.integers(len(points), size=count)]
        stepped = origins + np.round(random.normal(0, 1 + lengths / 12, origins.shape))
        others = np.where(self._ordered, stepped, random.integers(lengths, size=origins.shape))
        changed = random.random(origins.shape) * len(lengths) < 2
        near = np.where(changed, others.clip(0, lengths - 1), origins)
        return list(map(tuple, near.astype(int).tolist()))

    def _most_promising(self, candidates: list[Point], count: int) -> list[Point]:
        if not candidates:
            return []
        seen, scores = self._sample(_MOST_FITTED)
        self._weights = _likeliest_weights(self._distances(seen, seen), scores, self._weights)
        (seen, scores), unseen = self._sample(_MOST_MODELLED), np.array(candidates)
        whiten = np.linalg.inv(_cholesky(self._distances(seen, seen), self._weights))
        explained = whiten @ self._covariance(seen, unseen)
        mean = _weighted_sum(whiten @ scores, explained)
        variance = (1 - (explained**2).sum(0)).clip(0)

        batch: list[Point] = []
        while len(batch) < count:
            order = np.argsort(mean - _EXPLORATION * np.sqrt(variance))
            if (index := next((i for i in order if self._claim(candidates[i])), None)) is None:
                break
            batch.append(candidates[index])
            # Its neighbours will be less of a mystery, so that the batch spreads out.
            shared = self._covariance(unseen[[index]], unseen)[0]
            shared -= _weighted_sum(explained[:, index], explained)
            shared /= np.sqrt(variance[index] + _NOISE)
            explained, variance = np.vstack([explained, shared]), (variance - shared**2).clip(0)
        return batch

    def _sample(self, most: int) -> tuple[NDArray[Any], Floats]:
        """Measured points and their scores: the fastest, and an even spread of the rest."""
        points, half = self._ranking(), most // 2
        if len(points) > most:
            spread = np.linspace(half, len(points) - 1, half).astype(int)
            points = points[:half] + [points[place] for place in spread]
        return np.array(points), _scores(np.array([self._times[point] for point in points]))

    def _distances(self, some: NDArray[Any], others: NDArray[Any]) -> Floats:
        """By axis, and then for each pair of points: from 0 to 1."""
        steps = np.abs(some.T[:, :, None] - others.T[:, None, :])
        spans = np.where(self._ordered, np.maximum(self._lengths - 1, 1), 1)[:, None, None]
        distances: Floats = np.minimum(steps / spans, 1)
        return distances

    def _covariance(self, some: NDArray[Any], others: NDArray[Any]) -> Floats:
        rows = [_weighted_sum(self._weights, self._distances(one[None], others)) for one in some]
        covariance: Floats = np.exp(-np.vstack(rows))
        return covariance


def _weighted_sum(weights: Floats, terms: Floats) -> Floats:
    """Not by BLAS, whose threads take far longer to meet on a busy machine than to do this."""
    total: Floats = np.einsum("i,i...", weights, terms)
    return total


def _scores(times: Floats) -> Floats:
    """Standardised logarithms. All that is slower than most counts alike: how slow is no help."""
    logarithms = np.log(times)
    logarithms = np.minimum(logarithms, np.quantile(logarithms[np.isfinite(logarithms)], 0.75))
    scores: Floats = (logarithms - logarithms.mean()) / (logarithms.std() or 1)
    return scores


def _cholesky(distances: Floats, weights: Floats) -> Floats:
    covariance = np.exp(-_weighted_sum(weights, distances))
    return np.linalg.cholesky(covariance + _NOISE * np.eye(len(covariance))).astype(np.float64)


def _likeliest_weights(distances: Floats, scores: Floats, weights: Floats) -> Floats:
    """How much each axis matters: a step from the last weights, towards explaining the scores."""

    def surprise(weights: Floats) -> float:
        factor = _cholesky(distances, weights)
        misfit = (np.linalg.solve(factor, scores) ** 2).sum()
        prior = (np.log(2 * weights) ** 2).sum() / 2  # Few points cannot show that one is idle.
        return float((misfit + prior) / 2 + np.log(factor.diagonal()).sum())

    for axis in np.eye(len(weights)):
        weights = min((weights * 2.0 ** (step * axis) for step in (0, -1, 1)), key=surprise)
    return weights
