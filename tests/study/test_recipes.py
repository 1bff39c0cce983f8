import subprocess
import sys

import pytest

from monai_ext.errors import UserError
from monai_ext.locations import CONFIGS
from monai_ext.study.data import StudyData
from monai_ext.study.plan import Recipe
from monai_ext.study.recipes import named_recipes


def test_the_papers_rows_are_twelve_different_trainings(tiny_list):
    data = StudyData(tiny_list, "test")
    recipes = [
        Recipe(name, [CONFIGS / "train.json", *files], {}, {})
        for name, files in named_recipes(["Paper", "BASELINE"]).items()
    ]
    assert len({repr(recipe.config) for recipe in recipes}) == len(recipes) == 12
    runs = [run for recipe in recipes for run in recipe.runs(data, [0], [1.0, 0.5])]
    assert [(run.recipe, run.share) for run in runs if run.uses_target_labels] == [("baseline+upper_bound", 1)]
    assert {(run.share, run.subjects) for run in runs if not run.uses_target_labels} == {(1, 2), (0.5, 1)}


def test_files_go_by_their_names_which_must_differ(tmp_path):
    files = [tmp_path / folder / "My <own>.json" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.write_text("{}")
    assert list(named_recipes([f"segclr+{files[0]}"])) == ["segclr+my__own_.json"]
    with pytest.raises(UserError, match="Rename one"):
        named_recipes(map(str, files))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "monai_ext.cli", "study", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--label_shares" in done.stdout
    assert not {"torch", "numpy", "mlflow"} & set(done.stderr.split())
