"""The statistical tests. Each leaves out missing values, and says if it cannot be made."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

Sample = NDArray[np.float64]

ALPHA = 0.05
POWER = 0.8
SMALLEST_N = 3
_TAILS = (1 - ALPHA / 2, ALPHA / 2)


@dataclass(frozen=True)
class Difference:
    """The second sample's mean less the first's. If `note` gives a reason, `t` and what follows are NaN."""

    n_first: int
    n_second: int
    mean_first: float
    sd_first: float
    mean_second: float
    sd_second: float
    difference: float
    note: str = ""
    t: float = np.nan
    df: float = np.nan
    p: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    effect: float = np.nan
    """Cohen's d_z for paired samples, and Hedges' g for independent ones."""
    effect_ci_low: float = np.nan
    effect_ci_high: float = np.nan


@dataclass(frozen=True)
class Correlation:
    """Pearson's r. Where `note` gives a reason, `r` and what follows are NaN."""

    n: int
    note: str = ""
    r: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan


@dataclass(frozen=True)
class Gain:
    """A mean that should be above a margin. Where `note` gives a reason, `t` and what follows are NaN."""

    n: int
    mean: float
    note: str = ""
    t: float = np.nan
    df: float = np.nan
    p: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    smallest_effect: float = np.nan
    """The true mean that this test would find four times in five, at half of `ALPHA`."""


def above(margin: float, values: ArrayLike, dependence: float = 1) -> Gain:
    """A one-sided t-test, with a two-sided interval. `dependence` multiplies the mean's variance."""
    (sample,) = _complete(values)
    n, mean = len(sample), float(sample.mean()) if len(sample) else np.nan
    if note := _obstacle(n) or ("every value is the same" if _constant(sample) else ""):
        return Gain(n, mean, note)
    error = float(np.sqrt(dependence * sample.var(ddof=1) / n))
    reach, power = (float(special.stdtrit(n - 1, share)) * error for share in (1 - ALPHA / 2, POWER))
    t = (mean - margin) / error
    p = float(special.stdtr(n - 1, -t))
    return Gain(n, mean, "", t, n - 1, p, mean - reach, mean + reach, margin + reach + power)


def paired(first: ArrayLike, second: ArrayLike) -> Difference:
    """The paired t-test, two-sided."""
    a, b = _complete(first, second)
    if note := _obstacle(len(a)) or ("every difference is the same" if _constant(b - a) else ""):
        return _describe(a, b, note=note)
    test = stats.ttest_rel(b, a)
    effect = _effect(float(test.statistic), len(a) - 1) / np.sqrt(len(a))
    return _describe(a, b, "", test.statistic, test.df, test.pvalue, *test.confidence_interval(), *effect)


def independent(first: ArrayLike, second: ArrayLike) -> Difference:
    """Welch's t-test, which does not assume that the groups vary alike."""
    (a,), (b,) = _complete(first), _complete(second)
    if note := _obstacle(min(len(a), len(b))) or (
        "neither group varies" if _constant(a) and _constant(b) else ""
    ):
        return _describe(a, b, note=note)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # One group may be constant, and that is fine.
        test, pooled_t = stats.ttest_ind(b, a, equal_var=False), float(stats.ttest_ind(b, a).statistic)
    df = len(a) + len(b) - 2
    effect = _effect(pooled_t, df) * np.sqrt(1 / len(a) + 1 / len(b)) * (1 - 3 / (4 * df - 1))
    return _describe(a, b, "", test.statistic, test.df, test.pvalue, *test.confidence_interval(), *effect)


def correlate(first: ArrayLike, second: ArrayLike) -> Correlation:
    """With Fisher's confidence interval."""
    a, b = _complete(first, second)
    if note := _obstacle(len(a)) or ("a measure does not vary" if _constant(a) or _constant(b) else ""):
        return Correlation(len(a), note)
    test = stats.pearsonr(a, b)
    return Correlation(len(a), "", *map(float, (test.statistic, *test.confidence_interval(), test.pvalue)))


def holm(p_values: Sequence[float] | Sample) -> Sample:
    """Holm's adjustment for having made all these tests. NaN is no test, and stays NaN."""
    p = np.array(p_values, float)
    made = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    p[made] = np.maximum.accumulate(p[made] * np.arange(len(made), 0, -1)).clip(max=1)
    return p


def _complete(*samples: ArrayLike) -> Sample:
    table = np.array(samples, float)
    return table[:, ~np.isnan(table).any(axis=0)]


def _obstacle(n: int) -> str:
    return f"too few to test: {n}, and a test needs {SMALLEST_N}" if n < SMALLEST_N else ""


def _constant(sample: Sample) -> bool:
    """Variation at the level of rounding would give an enormous, meaningless statistic."""
    return bool(np.ptp(sample) <= 1e-9 * max(1, np.abs(sample).max()))


def _describe(a: Sample, b: Sample, note: str, *test: float) -> Difference:
    mean_a, mean_b = (float(each.mean()) if len(each) else np.nan for each in (a, b))
    sd_a, sd_b = (float(each.std(ddof=1)) if len(each) > 1 else np.nan for each in (a, b))
    return Difference(len(a), len(b), mean_a, sd_a, mean_b, sd_b, mean_b - mean_a, note, *map(float, test))


def _effect(t: float, df: int) -> Sample:
    """`t`, and the exact limits of its noncentrality: an effect size and its interval, unscaled."""
    if abs(t) > 1000:  # Here the normal numerator no longer matters, and the noncentral t is slow to sum.
        return np.array([t, *sorted(t * np.sqrt(stats.chi2.ppf(_TAILS, df) / df))])
    size, reach = abs(t), 3 + abs(t)

    def excess(noncentrality: float, tail: float) -> float:
        # Far out in a tail scipy gives NaN in place of 0 or 1.
        return float(np.nan_to_num(special.nctdtr(df, noncentrality, size), nan=noncentrality < size)) - tail

    limits = [optimize.brentq(excess, size - reach, size + reach, args=(tail,)) for tail in _TAILS]
    return np.array([t, *sorted(np.copysign(1, t) * np.array(limits))])
