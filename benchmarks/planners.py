"""The time that each planner takes for one plan, with the published network and 50 steps."""

from dataclasses import replace
from functools import partial

import numpy as np
from timing import median_seconds, yardstick

from glamor.acting.planners import SEARCHES
from glamor.config.presets import PRESETS
from glamor.data.situation import Situations
from glamor.data.spaces import Spaces
from glamor.models.glamor_model import GlamorModel
from glamor.runner.device import setup_device


def main() -> None:
    _, compute = setup_device(PRESETS["atari-paper"].machine)
    # Untrained, it finds every action likely, so no candidate is dropped early.
    model = GlamorModel(Spaces((104, 80), "uint8", 6, 50, 4), PRESETS["atari-paper"].model).to(
        compute.device
    )
    rng, published = np.random.default_rng(0), PRESETS["atari-paper"].evaluation.planner
    for name, config, steps in [
        ("the encoders alone", published, 0),
        ("sampling, 200", published, 50),
        ("cem, 3 rounds of 67", replace(published, search="cem", samples=67), 50),
        ("beam of 200", replace(published, search="beam"), 50),
        ("beam of 1", replace(published, search="beam", samples=1), 50),
    ]:
        times = []
        for count in (1, 32):
            states = rng.integers(256, size=(count, 4, 104, 80), dtype=np.uint8)
            situations = Situations(states, states[:, 0], np.full(count, steps), [rng] * count)
            plan = partial(SEARCHES[config.search](model, config, compute).plan, situations)
            times.append(median_seconds(plan, 30 if count == 1 else 5) * 1e3 / count)
        print(f"{name:22}{times[0]:6.1f} ms alone{times[1]:6.1f} ms each among 32")
    print(yardstick())


if __name__ == "__main__":
    main()
