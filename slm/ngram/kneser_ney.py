"""Interpolated Kneser-Ney, and the two ways to choose its discounts."""

from collections.abc import Sequence

import numpy as np

from slm.arrays import Doubles
from slm.ngram.backoff import Backoff
from slm.ngram.counts import CountLevel, Trace
from slm.ngram.interpolation import Shares, by_context, interpolate, picked, ratio

Discounts = tuple[float, float, float]  # of a count of 1, of 2, and of 3 or more

SAFE_DISCOUNTS = (0.5, 1.0, 1.5)
# A held-out discount stays inside these, so that no outcome is ever impossible or uncounted.
_LEAST, _MOST = 0.01, 0.999
_USUAL = 0.75
_MOST_SWEEPS = 20
_TOLERANCE = 2e-4


def kneser_ney(
    levels: Sequence[CountLevel], discounts: Sequence[Discounts], outcomes: int
) -> Backoff:
    return interpolate(levels, map(_shares, levels, discounts), outcomes)


def _shares(level: CountLevel, discounts: Discounts) -> Shares:
    counts, taken = level.counts.means(), level.counts.discounted(*discounts)
    totals = by_context(level, counts)
    counts -= taken
    own = ratio(counts.clip(0, out=counts), totals[level.contexts])
    return Shares(own, ratio(by_context(level, taken), totals, 1.0))


def modified_discounts(levels: Sequence[CountLevel]) -> tuple[list[Discounts], list[int]]:
    """Chen and Goodman's, as KenLM has them; and the levels that had to take SAFE_DISCOUNTS."""
    found = [_from_counts_of_counts(level.counts.counts_of_counts()) for level in levels]
    unsafe = [at for at, level in enumerate(levels) if len(level.outcomes) and not found[at]]
    return [discounts or SAFE_DISCOUNTS for discounts in found], unsafe


def _from_counts_of_counts(t: Sequence[float]) -> Discounts | None:
    if min(t[:3]) <= 0:
        return None
    y = t[0] / (t[0] + 2 * t[1])
    one, two, more = (k - (k + 1) * y * t[k] / t[k - 1] for k in (1, 2, 3))
    return (one, two, more) if min(one, two, more) > 0 else None


def held_out_discounts(
    levels: Sequence[CountLevel], held_out: Sequence[Trace], outcomes: int
) -> list[Discounts]:
    """One for each level, by coordinate ascent on the likelihood, which is concave in each."""
    terms = list(map(_held_out_terms, levels, held_out))
    discounts = np.full(len(levels), _USUAL)

    def probabilities(changed: int, value: float) -> Doubles:
        result = np.full(len(held_out[0].contexts), 1 / outcomes)
        for at, (frequency, presence, variety, unseen) in enumerate(terms):
            discount = value if at == changed else discounts[at]
            result = frequency - discount * presence + (discount * variety + unseen) * result
        return result

    for _ in range(_MOST_SWEEPS):
        before = discounts.copy()
        for at in reversed(range(len(levels))):
            base = probabilities(at, 0.0)
            discounts[at] = _best_discount(base, probabilities(at, 1.0) - base)
        if np.abs(discounts - before).max() < _TOLERANCE:
            break
    return [(discount,) * 3 for discount in discounts.tolist()]


def _held_out_terms(level: CountLevel, trace: Trace) -> tuple[Doubles, ...]:
    counts, present = level.counts.means(), level.counts.discounted(1, 1, 1)
    totals = picked(by_context(level, counts), trace.contexts)
    return (
        ratio(picked(counts, trace.entries), totals),
        ratio(picked(present, trace.entries), totals),
        ratio(picked(by_context(level, present), trace.contexts), totals),
        (totals == 0).astype(np.float64),
    )


def _best_discount(base: Doubles, slope: Doubles) -> float:
    """Maximises Σ log(base + discount · slope)."""
    matters = np.abs(slope) > 1e-12 * base
    if not matters.any():
        return _USUAL
    base, slope = base[matters], slope[matters]
    low, high = _LEAST, _MOST
    while high - low > _TOLERANCE / 2:
        middle = (low + high) / 2
        rising = (slope / (base + middle * slope)).sum() > 0
        low, high = (middle, high) if rising else (low, middle)
    return (low + high) / 2
