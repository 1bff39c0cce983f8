"""What MLflow holds, in the embedded store and on a real server."""

import csv
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY
from sqlalchemy import Engine, event

from monai_ext.config_text import flatten
from monai_ext.errors import UserError
from monai_ext.locations import BUNDLE
from monai_ext.setting_kinds import KINDS, PATH
from monai_ext.tracking.store import Store
from tests.resilience.events import contents, free_port, in_child, kill, poison, record, stop_at, train

TERMS = {"loss", "supervised", "teacher", "contrastive_source", "contrastive_target"}


def kill_while_tables_are_made(folder):
    @event.listens_for(Engine, "after_cursor_execute")
    def watch(_connection, _cursor, statement, *_):
        if "CREATE TABLE _alembic_tmp" in statement:
            kill(None)

    Store(folder).open("segclr-oct")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The folder of a store, with an awkward name, whose first user was killed while creating it."""
    folder = tmp_path_factory.mktemp("store") / "my runs %20 é?"
    assert in_child(kill_while_tables_are_made, folder) == -signal.SIGKILL
    Store(folder).open("segclr-oct")
    return folder


@pytest.fixture
def client(home):
    return MlflowClient(Store(home).uri)


@pytest.fixture
def settings(quick):
    return quick | {"mlflow": True, "device": "cpu"}


def runs_of(client, folder):
    """Oldest first."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiments, f"run_name = '{folder.name}'", order_by=["start_time"])


def artifacts(client, run, folder=None):
    found = client.list_artifacts(run.info.run_id, folder)
    return {path for item in found for path in (artifacts(client, run, item.path) if item.is_dir else [item.path])}


def assert_complete(client, folder):
    """One finished MLflow run holds each figure of `history.csv` once, and the model."""
    [run] = runs_of(client, folder)
    assert run.info.status == "FINISHED"
    with (folder / "history.csv").open() as table:
        rows = list(csv.DictReader(table))
    for name in rows[0].keys() - {"step", "time", "elapsed"}:
        logged = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, name))
        assert logged == [(int(row["step"]), float(row[name])) for row in rows if row[name]]
    assert run.data.metrics["best_val_dice"] == record(folder)["best_val_dice"]
    assert {"model/MLmodel", "model/data/bundle/models/model.pt"} <= artifacts(client, run)
    assert not (folder / "models/checkpoint.pt").exists()
    return run


def test_it_holds_settings_terms_scores_pictures_config_and_model(
    tiny_list, settings, home, client, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
    folder, parent = home / "whole", client.create_run("0").info.run_id
    settings |= {"recipe": "segclr", "teacher_weight": 0.5, "teacher_start": 0.0, "mlflow_parent": parent}
    train(tiny_list, folder, settings, {1: lambda _: (folder / "private_scan.nii").touch()})

    run = assert_complete(client, folder)
    assert run.data.metrics.keys() >= TERMS | {"val_dice"}
    assert run.data.tags["mlflow.parentRunId"] == parent
    config = json.loads((folder / "configs/train.json").read_text())
    assert run.data.params.keys() >= {
        name.replace("::", ".") for name in flatten(config) if KINDS.get(name) is not PATH
    }
    held = [str(run.data).encode(), *(path.read_bytes() for path in home.glob("mlartifacts/**/*") if path.is_file())]
    for place in (home.parent, tiny_list.parent, BUNDLE, Path(sys.prefix)):
        assert not any(bytes(place) in content for content in held)
    assert [run.data.params[name] for name in ("teacher_weight", "channels", "processes")] == ["0.5", "[4, 8, 8]", "1"]
    stored = artifacts(client, run)
    assert stored >= {"train.json", "curves.png", "overlays/epoch_0001.jpg", "overlays/epoch_0002.jpg"}
    assert not [name for name in stored if "private_scan" in name or "checkpoint" in name]
    weights = home / "mlartifacts" / run.info.run_id / "artifacts/model/data/bundle/models/model.pt"
    assert weights.read_bytes() == (folder / "models/model.pt").read_bytes()

    assert shlex.split(capsys.readouterr().err.splitlines()[-1])[-1] == Store(home).uri
    assert MLFLOW_DISABLE_TELEMETRY.get()
    assert list(home.parent.iterdir()) == [home]
    assert not list(tmp_path.iterdir())


def test_a_run_stays_one_mlflow_run_through_a_kill_a_stop_and_an_error(tiny_list, settings, home, client):
    def fail(_trainer):
        raise MemoryError

    folder, settings = home / "broken", settings | {"epoch_length": 4, "train::handlers::1::interval": 1}
    assert in_child(train, tiny_list, folder, settings, {5: kill}) == -signal.SIGKILL
    stop_at(5, tiny_list, folder, settings)
    assert [run.info.status for run in runs_of(client, folder)] == ["KILLED"]
    with pytest.raises(RuntimeError):
        train(tiny_list, folder, settings, {8: fail})
    assert [run.info.status for run in runs_of(client, folder)] == ["FAILED"]
    train(tiny_list, folder, settings)
    assert_complete(client, folder)


def test_a_nan_loss_fails_the_run_and_the_next_is_separate(tiny_list, settings, home, client):
    folder = home / "diverged"
    with pytest.raises(UserError, match="The loss turned NaN"):
        train(tiny_list, folder, settings | {"learning_rate": 0.5}, {2: poison})
    train(tiny_list, folder, settings | {"learning_rate": 0.01, "epochs": 1})
    outcomes = [(run.info.status, run.data.params["learning_rate"]) for run in runs_of(client, folder)]
    assert outcomes == [("FAILED", "0.5"), ("FINISHED", "0.01")]


def test_a_deleted_experiment_is_named(home, client):
    client.delete_experiment(client.create_experiment("old"))
    with pytest.raises(UserError, match=r"experiment 'old' .* was deleted"):
        Store(home).open("old")


def test_a_server_that_is_down_stops_the_start_without_showing_its_password(tiny_list, settings, tmp_path, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:secret@{address}")
    with pytest.raises(UserError, match=f"store http://{address} cannot be used.*--mlflow False"):
        train(tiny_list, tmp_path, settings)
    train(tiny_list, tmp_path, settings | {"mlflow": False, "epochs": 1})
    assert record(tmp_path)["status"] == "finished"


@pytest.fixture
def server(home, tmp_path, monkeypatch):
    """A real `mlflow server` on loopback, over a copy of the store, which saves making the tables again."""
    shutil.copy(home / "mlflow.db", tmp_path)
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db".split()
    offline = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    command = [sys.executable, "-m", "mlflow", "server", *options]
    process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | offline, start_new_session=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        while process.poll() is None:
            with suppress(OSError), urllib.request.build_opener().open(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_server_that_goes_away_loses_nothing(tiny_list, settings, server, tmp_path, monkeypatch, capsys):
    uri, folder = os.environ["MLFLOW_TRACKING_URI"], tmp_path / "run"
    settings |= {"epochs": 3, "mlflow_experiment": "remote"}

    def freeze(_trainer):
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        os.killpg(server.pid, signal.SIGSTOP)

    def thaw(_trainer=None):
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
        os.killpg(server.pid, signal.SIGCONT)

    train(tiny_list, folder, settings | {"mlflow_remote_pictures": True}, {1: freeze, 4: thaw, 7: freeze})
    messages = capsys.readouterr().err
    assert messages.count("trying again later") == 2
    assert "Run the same command again to send it" in messages
    assert record(folder)["status"] == "finished"

    thaw()
    before = contents(folder)
    train(tiny_list, folder, settings, dict.fromkeys(range(10), poison))
    assert contents(folder).items() < before.items()
    run = assert_complete(MlflowClient(uri), folder)
    # The last epoch's picture was still to be sent, and the second call did not ask for it.
    assert [name for name in artifacts(MlflowClient(uri), run) if "overlays" in name] == ["overlays/epoch_0002.jpg"]

    train(tiny_list, tmp_path / "next", settings, {4: lambda _: os.killpg(server.pid, signal.SIGKILL)})
    assert record(tmp_path / "next")["status"] == "finished"
    assert len(list(tmp_path.rglob("*.jpg"))) <= 1
    assert "MLflow lacks the end of this run" in capsys.readouterr().err
