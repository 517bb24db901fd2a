import itertools
import math

import numpy as np
import pytest
import scipy.stats

from glamor.reports.curves import mean_and_interval


@pytest.mark.parametrize("count", [2, 3, 5, 6])
def test_the_interval_is_that_of_all_resamples_written_out(count):
    values = np.random.default_rng(count).exponential(size=count)
    means = np.mean(list(itertools.product(values, repeat=count)), 1)
    tail = scipy.stats.norm.sf(scipy.stats.t.ppf(0.975, count - 1) * (count / (count - 1)) ** 0.5)
    [(mean, low, high)] = mean_and_interval(values[:, None])
    assert mean == pytest.approx(sum(values) / count)
    for found, signed in ((low, means), (-high, -means)):
        assert np.mean(signed < found - 1e-9) <= tail * 2
        assert np.mean(signed <= found + 1e-9) >= tail / 2


@pytest.mark.parametrize(("count", "least"), [(5, 0.89), (10, 0.925), (30, 0.93)])
def test_the_interval_covers_the_true_mean_about_as_often_as_it_says(count, least):
    values = np.random.default_rng(1).normal(size=(count, 2000))
    _, low, high = mean_and_interval(values).T
    assert least < np.mean((low < 0) & (high > 0)) < 0.965


def test_one_seed_has_no_interval_and_equal_seeds_an_empty_one():
    [(mean, low, high)] = mean_and_interval(np.array([[0.3]]))
    assert (mean, math.isnan(low), math.isnan(high)) == (0.3, True, True)
    assert mean_and_interval(np.ones((7, 1))).tolist() == [[1, 1, 1]]


def test_the_interval_repeats_whatever_the_order_of_the_seeds():
    values = np.random.default_rng(0).normal(size=(12, 3))
    np.testing.assert_allclose(mean_and_interval(values), mean_and_interval(values[::-1]), 1e-12)
