"""The unfinished runs and the studies of release 0.2 go on as they began. `make.py` says what the archive holds."""

import csv
import shutil
from pathlib import Path

import monai.bundle
import pytest

from monai_ext.cli import main
from monai_ext.errors import find_user_error
from monai_ext.locations import CONFIGS
from monai_ext.runs.model import Model
from monai_ext.study.folder import RUN_RECORD
from tests.format_1.stored import QUICK, history, unpack

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")
LIST = "phantom/datalist.json"


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path, Path(__file__).with_name("stored.tar.xz")))


@pytest.mark.parametrize("recipe", ["default", "segclr"])
def test_an_unfinished_run_continues_under_its_command_as_it_would_have(recipe, capsys):
    command = f"train --datalist {LIST} --output_dir unfinished_{recipe} --recipe {recipe} {QUICK}".split()
    assert main([*command, "--epochs", "3"]) == 1
    assert "but epochs was 2 and is now 3. Undo" in capsys.readouterr().err
    assert main(command) == 0
    assert "from step 4" in capsys.readouterr().err
    found, wanted = history(Path(f"unfinished_{recipe}/history.csv")), history(Path(f"continued_{recipe}.csv"))
    assert found == [pytest.approx(row, rel=0.001) for row in wanted]


def test_monais_command_continues_it_with_its_own_config():
    paths = {"datalist": LIST, "output_dir": "unfinished_default", "mlflow": False}
    with pytest.raises(RuntimeError) as raised:
        monai.bundle.run(config_file=str(CONFIGS / "train.json"), **paths)
    assert "Continue it with `segclr-oct train" in str(find_user_error(raised.value))
    monai.bundle.run(config_file="unfinished_default/configs/train.json", **paths)
    assert Model("unfinished_default").record["status"] == "finished"


def test_a_study_takes_further_seeds_of_its_recipe_as_it_was():
    command = f"study --datalist {LIST} --output_dir study {QUICK} --recipes segclr --seeds 0,1".split()
    assert main(command) == main(command) == 0
    old, new = (Model(f"study/runs/segclr-seed{seed}").record["settings"] for seed in (0, 1))
    assert (old | {"seed": 1, "network::one_pass": False}).items() <= new.items()
    with Path("study/results.csv").open(encoding="utf-8-sig") as table:
        assert {(row["recipe"], row["seeds"]) for row in csv.DictReader(table)} == {("segclr", "2")}


def test_a_later_setting_is_refused_where_its_config_would_pass_it_over(capsys):
    command = f"train --datalist {LIST} --output_dir new --recipe unfinished_segclr/configs/train.json --queue 8"
    assert main(command.split()) == 1
    assert "queue has no effect, since nothing in this config refers to it" in capsys.readouterr().err


def test_an_overlay_still_gives_what_a_run_does_not_store():
    Path("mine.json").write_text('{"cache_dir": "my_cache", "mlflow": false}')
    assert main(f"train --datalist {LIST} --output_dir unfinished_segclr --recipe segclr+mine.json".split()) == 0
    assert any(Path("my_cache").glob("*.bands"))
    assert not Path("mlflow.db").exists()


def test_a_study_continues_its_unfinished_run():
    run = Path("study/runs/segclr-seed0")
    Path(run / RUN_RECORD).rename(Path("unfinished_segclr", RUN_RECORD))
    shutil.rmtree(run)
    Path("unfinished_segclr").rename(run)
    assert main(f"study --datalist {LIST} --output_dir study {QUICK} --recipes segclr --seeds 0".split()) == 0
    assert history(run / "history.csv") == [
        pytest.approx(row, rel=0.001) for row in history(Path("continued_segclr.csv"))
    ]
