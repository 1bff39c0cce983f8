import shutil

import pytest

from tests.resilience.events import EVERYTHING, stop_at, train


@pytest.fixture(scope="session")
def settings(quick):
    return quick | EVERYTHING


@pytest.fixture(scope="session")
def unbroken(tiny_list, settings, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken") / "run"
    train(tiny_list, run, settings)
    return run


@pytest.fixture(scope="session")
def _stopped_once(tiny_list, settings, tmp_path_factory):
    run = tmp_path_factory.mktemp("stopped") / "run"
    stop_at(5, tiny_list, run, settings)
    return run


@pytest.fixture
def stopped(_stopped_once, tmp_path):
    """A run folder with checkpoints of steps 3 and 5."""
    return shutil.copytree(_stopped_once, tmp_path / "run")
