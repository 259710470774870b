"""Tests for `pytest --clprof` to run on the mock driver."""

import os

import clprof
import pytest
from counter import Counter

kept = []


@pytest.fixture(scope="session")
def counter():
    counter = Counter("work")
    counter.launch(50)
    return counter


@pytest.fixture
def scratch(counter):
    return counter.allocate(1 << 16)


@pytest.mark.parametrize("odd", ["a/b (.*"])
def test_launches(counter, scratch, odd):
    cycle = [counter.allocate(512)]
    cycle.append(cycle)
    counter.launch(int(os.environ.get("LAUNCHES", "10")))


def test_leaks(counter):
    kept.append(counter.allocate(1 << 20))
    clprof.name_object(kept[-1], "forgotten")


@pytest.mark.clprof_allow_leaks
def test_fills_a_cache(counter):
    kept.append(counter.allocate(2048))


def test_profiles_itself(counter):
    counter.launch()
    with clprof.profile() as profile:
        counter.launch(2)
    assert len(profile.commands()) == 2


def test_uses_no_opencl():
    pass
