"""Where a run's time goes, and its speed against the limit that environment and network set.

Further flags go to `glamor train`.
"""

import argparse
import time
from collections import defaultdict
from typing import Any

from timing import median_seconds, quietly, trained, training_seconds, yardstick

from glamor.config.identity import saved_config
from glamor.config.presets import PRESETS
from glamor.config.schema import Config

# Learning and planning from the first round on, as in the middle of a run.
MIDDLE = "--loop.min-step-learn 1 --collection.epsilon.start 0.5 --goals.train 8 --goals.test 8"


def time_the_parts() -> dict[str, float]:
    """Count the seconds in each part from now on. A nested call counts for the outer part."""
    from glamor.acting.env_pool import EnvPool
    from glamor.acting.search import Search
    from glamor.acting.subproc_env_pool import SubprocEnvPool
    from glamor.data.buffer import FrameBuffer
    from glamor.runs.checkpoints import Checkpoints
    from glamor.training.learner import GlamorLearner
    from glamor.training.loop import BatchTrainGLAMOR
    from glamor.training.reporter import Reporter

    seconds: dict[str, float] = defaultdict(float)
    running: list[str] = []

    def watch(part: str, owner: type, name: str) -> None:
        method = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            counts = part == "all" or running == ["all"]
            running.append(part)
            started = time.perf_counter()
            result = method(*arguments)
            seconds[running.pop()] += counts * (time.perf_counter() - started)
            return result

        setattr(owner, name, timed)

    watch("all", BatchTrainGLAMOR, "run")
    watch("environment", EnvPool, "play")
    watch("environment", SubprocEnvPool, "play")
    watch("planning", Search, "plan")
    watch("sampling", FrameBuffer, "sample")
    watch("update", GlamorLearner, "update")
    watch("evaluation", Reporter, "evaluate")
    watch("saving", Checkpoints, "save")
    watch("saving", Checkpoints, "record")
    watch("saving", Reporter, "write")
    return seconds


def least_seconds_per_step(config: Config) -> tuple[float, float]:
    """Lower bounds on a step's time: in the environment, and in the encoders' two passes."""
    import torch

    from glamor.runner.device import setup_device
    from glamor.runner.loading import new_model
    from glamor.runner.probe import probe_env
    from glamor.runner.samplers import count_workers

    probe, (_, compute) = probe_env(config), setup_device(config.machine)
    spaces, batch = probe.spaces, config.loop.batch_size
    model = new_model(config, spaces, compute)
    states = torch.randint(256, (batch, spaces.stack, *spaces.frame_shape))
    states = states.to(getattr(torch, spaces.frame_dtype))

    def passes() -> None:
        with compute.autocast():
            context = model(states, states[:, 0]).context
        context.sum().backward()

    workers = max(1, count_workers(config.machine, probe.step_seconds))
    passes_per_step = config.loop.replay_ratio / batch
    return probe.step_seconds / workers, median_seconds(passes, 9) * passes_per_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("preset", nargs="?", default="atari", choices=PRESETS)
    parser.add_argument(
        "--steps", type=int, help="time this many steps of mid-training; default: a full run"
    )
    args, flags = parser.parse_known_args()
    if args.steps:
        flags = [*MIDDLE.split(), "--steps", str(args.steps), *flags]
    quietly()  # a command sets the process up before torch loads
    seconds = time_the_parts()
    with trained(args.preset, *flags) as run:
        rows, config = run.rows(), saved_config(run)
    total, steps = seconds.pop("all"), rows[-1]["env_steps"]
    for part, each in {**seconds, "the rest": total - sum(seconds.values())}.items():
        print(f"{part:12}{each / total:6.1%}{each / steps * 1e3:8.3f} ms a step")
    speed, score = steps / training_seconds(rows), rows[-1]["eval/closed_test/total_achieved"]
    print(f"{args.preset}: {speed:.0f} steps/s; {score:.2f} of the goals after {total:.0f} s")

    import torch

    if not torch.cuda.is_available():  # there, bare passes are slower than graphed updates
        emulator, network = least_seconds_per_step(config)
        print(
            f"lower bound: {emulator * 1e3:.3f} ms of environment and {network * 1e3:.3f} ms of "
            f"network a step; the run reaches {speed * (emulator + network):.2f} of that speed"
        )
    print(yardstick())


if __name__ == "__main__":
    main()
