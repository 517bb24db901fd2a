"""95% confidence intervals."""

import math
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, count: float) -> tuple[float, float]:
    """The Wilson interval of a success rate, which stays valid near 0 and 1."""
    centre = (successes + Z**2 / 2) / (count + Z**2)
    margin = Z * math.sqrt(successes * (count - successes) / count + Z**2 / 4) / (count + Z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
