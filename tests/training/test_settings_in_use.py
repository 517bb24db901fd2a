"""Which changes of settings a checkpoint refuses."""

import json

import pytest

import glamor as g
from glamor.training.settings_in_use import check_same_settings, settings_in_use


def test_a_group_may_gain_a_setting_and_may_not_change_one():
    saved = settings_in_use(g.CollectionConfig(planner=g.PlannerConfig(gamma=0.5)))
    planner = json.loads(saved["CollectionConfig.planner"])
    del planner["depth"]  # as in a release that lacked it
    saved["CollectionConfig.planner"] = json.dumps(planner)

    def check(gamma):
        config = g.CollectionConfig(planner=g.PlannerConfig(gamma=gamma))
        check_same_settings(saved, settings_in_use(config))

    check(0.5)
    with pytest.raises(g.BadInput, match=r"CollectionConfig\.planner"):
        check(0.6)


def test_a_users_table_may_not_gain_a_key():
    saved, now = (g.ModelConfig("own:Encoder", encoder_options=x) for x in ({}, {"width": 2}))
    with pytest.raises(g.BadInput, match="encoder_options"):
        check_same_settings(settings_in_use(saved), settings_in_use(now))
