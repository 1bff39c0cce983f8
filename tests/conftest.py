import os

import pytest
from hypothesis import settings

# Tests run side by side, one core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """Keep the MLflow store and the slice cache of the tests out of the user's own."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def quick():
    """Settings for a training run of about a second."""
    return {
        "epochs": 2,
        "epoch_length": 3,
        "batch_size": 2,
        "target_batch_size": 2,
        "from_starter": False,
        "allow_blind": True,
        "channels": [4, 8, 8],
        "patch": 1,
        "pixel_mm": [0.016, 0.06],
        "view_size": [48, 64],
        "mlflow": False,
    }


@pytest.fixture(scope="session")
def tiny_list(tmp_path_factory):
    """The path of a data list over a few small phantom scans."""
    from monai_ext.simulation.phantom import write_phantom

    return write_phantom(tmp_path_factory.mktemp("phantom"), training=2, validation=1, unlabeled=2, test=1, bscans=6)


@pytest.fixture(scope="session")
def trained_run(tiny_list, quick, tmp_path_factory):
    """A finished run folder whose model finds some fluid. Read it; to change it, copy it first."""
    from monai_ext.bundle import launch

    run = tmp_path_factory.mktemp("trained") / "run"
    learns = {"epochs": 1, "epoch_length": 120, "batch_size": 4, "channels": [8, 16, 16], "learning_rate": 0.02}
    launch.train(tiny_list, run, **quick | learns | {"use_unlabeled": False, "appearance": []})
    return run


@pytest.fixture
def format_1(tmp_path):
    """A fresh copy of what release 0.1 stored; `tests/format_1/stored.py` lists it."""
    from tests.format_1.stored import unpack

    return unpack(tmp_path / "format_1")
