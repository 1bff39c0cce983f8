import subprocess
import sys

import pytest

from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist

COMMAND = """
import gc, sys
from monai_ext.cli import main
assert main(sys.argv[1:]) == 0 and gc.isenabled()
print("mlflow" in sys.modules)
import matplotlib, pydicom
"""


@pytest.mark.parametrize(
    ("settings", "has_mlflow"), [([], False), (["--dataloader::_target_", "monai_ext.engines.ReadAhead"], True)]
)
def test_predict_skips_monais_extras_unless_a_component_is_named(
    trained_run, tiny_list, tmp_path, settings, has_mlflow
):
    predict = ["predict", str(load_datalist(tiny_list).test[0].image), "--model", str(trained_run), "--output_dir"]
    command = [sys.executable, "-c", COMMAND, *predict, tmp_path / "fresh", *settings]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1] == str(has_mlflow)
    assert main([*predict, str(tmp_path / "here")]) == 0
    assert (tmp_path / "fresh/volumes.csv").read_text() == (tmp_path / "here/volumes.csv").read_text()


def test_check_and_datalist_start_without_pytorch(tiny_list, tmp_path):
    script = "import sys; from monai_ext.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    source = tiny_list.parent / "source"
    for arguments in (
        ["check", "--datalist", tiny_list],
        ["datalist", "--images", source / "images", "--masks", source / "labels", "--output", tmp_path / "list.json"],
    ):
        subprocess.run([sys.executable, "-c", script, *arguments], check=True)
