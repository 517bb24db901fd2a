import re

import pytest

from glamor.cli.settings_help import settings_of
from glamor.config.overrides import as_table, flatten
from glamor.config.presets import PRESETS
from glamor.config.schema import FILLED_IN
from tests.running import glamor_here


@pytest.fixture
def shown(capsys):
    def entries(*args):
        with pytest.raises(SystemExit):
            glamor_here(*args)
        found = re.findall(r"(?m)^  (--\S+) .*\n((?: {8}.*\n)+)", capsys.readouterr().out)
        return {flag: " ".join(text.split()) for flag, text in found if text.endswith("]\n")}

    return entries


def test_help_is_short_and_the_groups_hold_the_rest(shown):
    common, everything = shown("train", "gym", "--help"), shown("train", "gym", "--help", "all")
    assert 10 <= len(common) <= 15
    assert {"--steps", "--env.id", "--optimiser.learning-rate"} <= common.keys()
    assert shown("train", "gym", "--help", "loop").keys() == {
        flag for flag in everything if flag.startswith("--loop.")
    }
    assert everything["--goals.start"].endswith("[independent, own]")
    assert everything["--loop.batch-size"].endswith("[a whole number, at least 1, at most 65,536]")
    assert everything["--model.relative"].endswith("[true or false, or auto, vector]")
    assert "grid, apple, one-decision, atari, control, gym" in everything["--env.kind"]


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_every_setting_is_listed_with_a_sentence(preset):
    listed = {each.key.split(".NAME")[0]: each.description for each in settings_of(preset)}
    assert listed.keys() == dict(flatten(as_table(preset))).keys() - {*FILLED_IN, "options"}
    assert [text for text in listed.values() if re.match(r"(Of|It|Its|Those)\b|$", text)] == []
