"""Tests that do a little work in the quick run, and all of it in the long run."""

import pytest


def quick_and_long(name, quick, long):
    """Parametrize a test with a small amount of work, and with a large one for the long run."""
    return pytest.mark.parametrize(name, [quick, pytest.param(long, marks=pytest.mark.long)])


def with_seeds(seeds, quick):
    """Parametrize a test by `seed`. All but the first `quick` seeds are for the long run."""
    later = [pytest.param(seed, marks=pytest.mark.long) for seed in seeds[quick:]]
    return pytest.mark.parametrize("seed", [*seeds[:quick], *later])
