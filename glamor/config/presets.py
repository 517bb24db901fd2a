"""Presets: the configs that the scripts in experiments/ define, by name."""

import importlib
from dataclasses import replace

from glamor.config.schema import Config
from glamor.errors import unknown
from glamor.training.config import LinearSchedule, MetaConfig

NAMES = """debug gridworld room maze atari atari-paper control control-paper
    gym continuous robotics ogbench"""
META_INNER_LOOPS = 400

PRESETS: dict[str, Config] = {
    name: importlib.import_module(f"glamor.experiments.train_{name.replace('-', '_')}").config
    for name in NAMES.split()
}


def preset(name: str) -> Config:
    """The config of a preset such as "maze". Change it with `dataclasses.replace`."""
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return replace(PRESETS[name])


def preset_behind(config: Config) -> Config:
    """The preset that `config` started from; the plain defaults if a script named its own."""
    return PRESETS.get(config.preset, Config())


def for_meta(config: Config) -> Config:
    """The defaults of `glamor meta`: a task adapts as an ordinary run of `config` would begin."""
    if config.meta.method != "off":
        return config
    inner_steps = 2 * config.loop.min_step_learn
    steps = META_INNER_LOOPS * inner_steps
    outer_share = LinearSchedule(start=1.0, end=0.1, from_step=steps // 2, to_step=steps)
    return replace(
        config,
        steps=steps,
        meta=MetaConfig("batched-reptile", inner_steps=inner_steps, outer_share=outer_share),
        logging=replace(config.logging, every=steps // 50, snapshot_every=steps // 10),
    )
