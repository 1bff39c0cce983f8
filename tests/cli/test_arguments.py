import subprocess
import sys
from pathlib import Path

import pytest

from monai_ext.cli import main
from monai_ext.cli.arguments import parse

TRAIN = ["train", "--datalist", "list.json", "--output_dir", "2024_01"]


def test_config_ids_get_the_values_that_users_mean():
    extra = ["--mlflow", "false", "--view_size=64,96", "--learning-rate", "1e-3", "--head", "None", "--init_from", "$a"]
    assert parse([*TRAIN, *extra, "--loss#supervised_weight", "5"])[1] == {
        "datalist": Path("list.json"),
        "output_dir": Path("2024_01"),
        "recipe": "default",
        "mlflow": False,
        "view_size": [64, 96],
        "learning_rate": 0.001,
        "head": None,
        "init_from": Path("$a"),
        "loss::supervised_weight": 5,
    }


def test_the_value_of_a_config_id_is_not_taken_for_an_input():
    arguments = parse(["predict", "--device", "cpu", "a.nii", "b.nii", "--model", "m", "--output_dir", "o"])[1]
    assert (arguments["device"], arguments["inputs"]) == ("cpu", [Path("a.nii"), Path("b.nii")])


@pytest.mark.parametrize("text", ["0.01,0.002,0.05", "0.01, 0.002, 0.05", "0.01x0.002x0.05", "[0.01;0.002;0.05]"])
def test_spacing_as_people_type_it(text):
    assert parse(["predict", "a", "--model", "m", "--output_dir", "o", "--spacing", text])[1]["spacing"] == [
        0.01,
        0.002,
        0.05,
    ]


@pytest.mark.parametrize("text", ["0,01,0,002,0,05", "1", "0.01,nan,1", "0.01,-1,1"])
def test_a_spacing_that_is_ambiguous_or_impossible_is_refused(text, capsys):
    with pytest.raises(SystemExit):
        parse(["predict", "a", "--model", "m", "--output_dir", "o", "--spacing", text])
    assert "LATERAL,AXIAL,BSCAN in mm" in capsys.readouterr().err


def test_an_unknown_recipe_lists_the_known_ones(capsys):
    assert main([*TRAIN, "--recipe", "segclr+cpool"]) == 1
    assert "c_pool" in capsys.readouterr().err


def test_parsing_loads_nothing_heavy():
    code = f"import sys, monai_ext.cli as c; c.parse({TRAIN}); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("predict scans --output_dir out --spacing sizes.csv", "sizes.csv"),
        ("predict scans --output_dir out --field_mm 6,2,6", "[6.0, 2.0, 6.0, 'field']"),
        ("serve --studies scans --spacing 0.01,0.002 --override_header", "[0.01, 0.002, 'override']"),
    ],
)
def test_the_options_for_a_scans_size_become_one_spacing(words, expected):
    assert str(parse(words.split())[1]["spacing"]) == expected
