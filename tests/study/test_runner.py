import csv
import gc
import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from ignite.engine import Events

from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist
from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.study.data import StudyData
from monai_ext.study.folder import StudyFolder
from monai_ext.study.runner import run_study
from monai_ext.tracking.store import Store

TARGET = "<b>new $device</b>"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def weights(folder):
    return {path.parts[-3]: path.stat().st_mtime_ns for path in folder.glob("runs/*/models/model.pt")}


def recipe_file(folder, name, content):
    (folder / name).write_text(json.dumps(content))
    return str(folder / name)


@pytest.fixture(scope="module")
def listed(tiny_list, tmp_path_factory):
    """The phantom without target labels to train on, and with markup in a domain's name."""
    document = json.loads(tiny_list.read_text().replace('"domain": "target"', f'"domain": "{TARGET}"'))
    del document["target_training"]
    folder = shutil.copytree(tiny_list.parent, tmp_path_factory.mktemp("study") / "data")
    (folder / tiny_list.name).write_text(json.dumps(document))
    return folder / tiny_list.name


@pytest.fixture(scope="module")
def finished(listed, quick, tmp_path_factory):
    """A study of two calls through the command line."""
    folder = tmp_path_factory.mktemp("study") / "out #1"
    options = [f"--{key}={json.dumps(value)}" for key, value in (quick | {"mlflow": True}).items()]
    common = ["study", "--datalist", str(listed), "--output_dir", str(folder), "--seeds", "0", *options]
    assert main([*common, "--recipes", "default,baseline+upper_bound"]) == 0
    assert main([*common, "--recipes", "baseline", "--label_shares", "0.5"]) == 0
    return folder


@pytest.fixture
def study(finished, listed, quick, tmp_path):
    """Calls on a copy of `finished`, which is `study.folder`."""

    def call(datalist=listed, **changes):
        return run_study(datalist, call.folder, **{"recipes": ["baseline"], "seeds": [0], **quick, **changes})

    call.folder = shutil.copytree(finished, tmp_path / "out", ignore=shutil.ignore_patterns("ml*"))
    return call


def test_calls_accumulate_into_tables_that_match_the_evaluations(finished):
    rows = {(r["recipe"], r["label_share"], r["domain"], r["class"]): r for r in table(finished / "results.csv")}
    assert {key[:2] for key in rows} == {("default", "1.0"), ("baseline", "1.0"), ("baseline", "0.5")}
    assert {(row["domain"], row["role"]) for row in rows.values()} == {("source", "source"), (TARGET, "target")}
    for scored in table(finished / "results/default-seed0/test/domains.csv"):
        ours, theirs = (rows[recipe, "1.0", scored["domain"], scored["class"]] for recipe in ("default", "baseline"))
        assert all(ours[key] == scored[key] for key in ("dice", "pooled_dice", "uvd_nl", "within_dice"))
        assert float(ours["uvd_nl_difference"]) == pytest.approx(float(ours["uvd_nl"]) - float(theirs["uvd_nl"]))


def test_the_page_is_whole_and_offline(finished):
    page = (finished / "report.html").read_text()
    for part in (
        "spends them",
        "Left out: baseline+upper_bound",
        "target_training",
        "With fewer",
        "Against the graders",
    ):
        assert part in page
    assert page.count('aria-label="Embeddings by domain"') == 2
    assert page.count('src="data:image') == page.count("src=") == 2 * 3  # domains x (truth and recipes)
    assert TARGET not in page


def test_mlflow_nests_the_runs_of_all_calls_with_their_scores(finished):
    client, experiment = Store(finished).open("segclr-oct")
    runs = {run.info.run_name: run for run in client.search_runs([experiment])}
    parent = runs.pop(finished.name)
    assert runs.keys() == weights(finished).keys()
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent.info.run_id}
    assert {run.info.status for run in (parent, *runs.values())} == {"FINISHED"}
    assert {file.path for file in client.list_artifacts(parent.info.run_id)} == {
        "report.html",
        "results.csv",
        "runs.csv",
    }
    row = next(row for row in table(finished / "runs.csv") if (row["recipe"], row["role"]) == ("default", "source"))
    assert runs["default-seed0"].data.metrics["test/source/all_classes/uvd_nl"] == float(row["uvd_nl"])


def test_a_repeated_call_on_moved_data_redoes_nothing(study, listed, tmp_path, capsys):
    def stamps():
        return weights(study.folder), [path.stat().st_mtime_ns for path in study.folder.glob("results/*/*/*")]

    before = stamps()
    report = study(shutil.copytree(listed.parent, tmp_path / "moved") / listed.name)
    assert (len(report.results), stamps()) == (3, before)
    assert capsys.readouterr().out == f"{report}\n"
    assert not list(study.folder.rglob("ml*"))


def test_another_section_scores_every_run_again_without_training(study):
    shutil.rmtree(study.folder / "runs/baseline-share0.5-seed0")
    before = weights(study.folder)
    report = study(section="training")
    assert (len(report.results), report.roles) == (2, {"source": "source"})
    assert "Some recipes train on these scans" in str(report)
    report = study(section="validation")
    assert (len(report.results), report.roles, weights(study.folder)) == (2, {"source": "source"}, before)
    assert "no labelled scan of a target domain" in str(report)
    assert [picture["labelled"] for picture in report.results[0].samples()["pictures"]] == [False, False, True]


def test_a_run_that_has_trained_on_a_test_scan_gets_no_score(study, listed, tmp_path, capsys):
    for run in study.folder.glob("runs/baseline*"):
        shutil.rmtree(run)
    data = shutil.copytree(listed.parent, tmp_path / "leaking")
    document = json.loads(listed.read_text())
    shutil.copy(data / document["training"][0]["image"], data / document["test"][0]["image"])
    document["test"] = document["test"][:1]
    (data / listed.name).write_text(json.dumps(document))
    with pytest.raises(UserError, match="These runs failed: default-seed0"):
        study(data / listed.name, recipes=["default"])
    assert "It has trained on the test scans" in capsys.readouterr().err


def test_other_settings_or_data_are_refused_before_any_work(study, listed, tmp_path):
    before = weights(study.folder)
    with pytest.raises(UserError, match=r"default-seed0 trained, epochs was 2 and is now 3"):
        study(recipes=["segclr"], epochs=3)

    data = load_datalist(listed)
    replace(data, unlabeled=data.unlabeled[:1]).save(tmp_path / "fewer.json")
    with pytest.raises(UserError, match="when default-seed0 trained, the data list's unlabeled differed"):
        study(tmp_path / "fewer.json")

    copy = load_datalist(shutil.copytree(listed.parent, tmp_path / "relabelled") / listed.name)
    shutil.copy(copy.training[1].label, copy.training[0].label)
    with pytest.raises(UserError, match="training differed"):
        study(copy.path)

    (study.folder / "runs/default-seed0/.study.json").unlink()
    with pytest.raises(UserError, match="no study recorded"):
        study()
    assert weights(study.folder) == before


def test_a_failed_run_is_reported_and_stops_nothing(study, tmp_path):
    broken = recipe_file(tmp_path, "mine.json", {"learning_rate": 1e30})
    with pytest.raises(UserError, match=r"These runs failed: mine\.json-seed1\."):
        study(recipes=[broken, "baseline"], seeds=[1])
    assert "baseline-seed1" in weights(study.folder)
    assert "NaN" in (study.folder / "report.html").read_text().partition("mine.json-seed1")[2][:200]
    assert "mine.json" not in (study.folder / "results.csv").read_text()
    gc.collect()
    assert not any(type(thing) is SemiSupervisedTrainer for thing in gc.get_objects())

    assert not study(recipes=[recipe_file(tmp_path, "mine.json", {"learning_rate": 0.01})], seeds=[1]).failed
    with pytest.raises(UserError, match=r"learning_rate was 0.01 and is now 0.02"):
        study(recipes=[recipe_file(tmp_path, "mine.json", {"learning_rate": 0.02})], seeds=[2])


class StopAtStepFour:
    def attach(self, engine):
        engine.add_event_handler(Events.ITERATION_STARTED(once=4), lambda: os.kill(os.getpid(), signal.SIGTERM))


def test_a_stopped_study_continues_within_its_run(study, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "stopper", sys.modules[__name__])
    stops = recipe_file(tmp_path, "stops.json", {"+train::handlers": [{"_target_": "stopper.StopAtStepFour"}]})
    with pytest.raises(Interrupted):
        study(recipes=[stops, "segclr"])
    assert study().unfinished == ["stops.json-seed0"]
    assert len(study(recipes=[stops]).results) == 4
    assert "from step 4" in capsys.readouterr().err


def test_a_run_that_another_call_holds_is_left_to_it(study, listed):
    folder = StudyFolder(study.folder)
    held = replace(folder.runs()[0], seed=5)
    with folder.claim(held, StudyData(listed, "test")), ThreadPoolExecutor(1) as other:
        report = other.submit(study, seeds=[5]).result()
    assert (report.unfinished, report.failed) == (["baseline-seed5"], {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"seed": 3}, "Use --seeds"),
        ({"seeds": [-1]}, "whole numbers from 0"),
        ({"label_shares": [25]}, "at most 1"),
        ({"section": "unlabeled"}, "no labelled scan"),
        ({"recipes": ["upper_bound"]}, "upper_bound cannot run"),
    ],
)
def test_bad_arguments_leave_nothing_behind(listed, tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        run_study(listed, tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_refused(listed, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        run_study(listed, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
