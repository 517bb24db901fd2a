"""The outcome model in the report: how well it is calibrated, importance and sensitivity."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from glamor.data.intervals import wilson_interval
from glamor.data.labels import Comparison
from glamor.data.progress import Progress
from glamor.data.results import Picture, Result
from glamor.data.trajectory import Array, Labels
from glamor.evals.trial import Trial
from glamor.outcomes.importance import FeatureImportance
from glamor.outcomes.predictor import OutcomePredictor

BINS = 10
BLUE, GREY = "#2268c9", "#8a94a4"


@dataclass(frozen=True)
class OutcomeEval:
    """Charts for the outcome model. `trial` must play open loop, as the model predicts that."""

    predictor: OutcomePredictor
    features: FeatureImportance
    trial: Trial | None
    every: int

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        if moment.updates == 0:
            return {}
        results: dict[str, Result] = {}
        for kind, values, axis_label in (
            (
                "importance",
                self.features.importance(),
                "rise in held-out loss when the input is removed",
            ),
            (
                "sensitivity",
                self.features.sensitivity(),
                "change under other actions, as a share of its range",
            ),
        ):
            results |= {f"outcome/{kind}/{name}": value for name, value in values.items()}
            results |= {f"outcome/{kind}": _bars(values, axis_label)} if values else {}
        if self.trial and self.trial.tolerances:
            rollouts = self.trial.rollouts(moment)
            achieved = [Comparison(each, self.trial.tolerances).achieved for each in rollouts]
            probabilities = self.predictor.first_plan_probabilities(rollouts)
            if (known := np.isfinite(probabilities)).any():
                results |= calibration(probabilities[known], np.array(achieved)[known])
        return results


def calibration(probabilities: Array, achieved: Array) -> dict[str, Result]:
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    axes, error = _axes(3.6), 0.0
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for members in (bins == each for each in np.unique(bins)):
        count, mean, share = members.sum(), probabilities[members].mean(), achieved[members].mean()
        error += abs(share - mean) * count / len(bins)
        axes.vlines(mean, *wilson_interval(achieved[members].sum(), count), color=BLUE, alpha=0.4)
        axes.plot(mean, share, "o", color=BLUE)
        axes.annotate(count, (mean, share), (5, -11), textcoords="offset points", fontsize=8)
    axes.set_xlabel("predicted success probability (numbers: episodes)")
    axes.set_ylabel("share that reached the goal")
    return {
        "outcome/mean_chance": float(probabilities.mean()),
        "outcome/mean_achieved": float(achieved.mean()),
        "outcome/calibration_error": float(error),
        "outcome/calibration": _picture(axes),
    }


def _bars(values: Labels, axis_label: str) -> Picture:
    ranked = sorted(values, key=values.__getitem__)[-40:]
    axes = _axes(0.9 + 0.22 * len(ranked))
    axes.barh(range(len(ranked)), [values[name] for name in ranked], color=BLUE)
    axes.set_yticks(range(len(ranked)), [name[-30:] for name in ranked], parse_math=False)
    axes.set_xlabel(axis_label)
    return _picture(axes)


def _axes(height: float) -> Axes:
    axes = Figure((4.4, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _picture(axes: Axes) -> Picture:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file := io.BytesIO(), format="png")
    return Picture(file.getvalue())
