"""Each page's Python and commands run from top to bottom, in a folder that holds the files which they name."""

import shutil
from itertools import count

import mlflow
import monai.bundle
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from monai_ext.bundle import launch
from monai_ext.cli import main
from monai_ext.cli.arguments import parse
from monai_ext.data.datalist import load_datalist
from monai_ext.io import read_volume
from monai_ext.locations import BUNDLE
from monai_ext.simulation.phantom import write_phantom
from tests.docs.pages import PAGES, ROOT, blocks, command_lines, words_of
from tests.io import writers

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file", "ignore:.*torch.jit")

SPACING = "0.015,0.0074,0.36"
PLACEHOLDERS = {
    **dict.fromkeys(["INPUT", "SCANS", "DIR"], "new_scans"),
    **dict.fromkeys(["L,A,B", "LATERAL,AXIAL,BSCAN"], SPACING),
    "LIST": "phantom/datalist.json",
    "RUN": "runs/first",
    "TABLE": "visits.csv",
    "NAME": "segclr",
    "N": "1",
    "bundles": str(BUNDLE.parent),
    "configs": str(BUNDLE / "configs"),
}
ONE_STEP = {"epochs": 1, "epoch_length": 1, "view_size": [64, 64], "simulated_validation::count": 2, "mlflow": False}
ONLY_PARSED = ("demo", "serve", "study")
"""They take long or do not end, and have tests of their own. So has the Python of `serve.md`."""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    listed = load_datalist(write_phantom(folder / "phantom", training=2, validation=1, unlabeled=1, test=1, bscans=2))
    copies = {
        "scans": [entry.image for entry in listed.training],
        "masks": [entry.label for entry in listed.training],
        "new_scans": [listed.unlabeled[0].image],
    }
    copies |= {"spectralis": copies["scans"], "cirrus": copies["new_scans"], "other_device": copies["new_scans"]}
    for name, paths in copies.items():
        (folder / name).mkdir()
        for path in paths:
            shutil.copy(path, folder / name)
    for path in (folder / "masks").iterdir():  # the pages name two classes
        SimpleITK.WriteImage(SimpleITK.Clamp(SimpleITK.ReadImage(path), upperBound=2), path)
    rows = [f"{path.name},anna,OD,{visit}" for visit, path in enumerate(copies["scans"] + copies["new_scans"])]
    (folder / "visits.csv").write_text("\n".join(["image,subject,laterality,visit", *rows]))
    (folder / "eyes.csv").write_text(f"image,fovea_ascan,fovea_bscan,laterality\n{copies['scans'][0].name},190,0.5,OD")

    scan = shutil.copy(listed.training[0].image, folder / "scan.nii.gz")
    writers.dicom(folder / "scan.dcm", writers.retina())
    writers.folder(folder / "folder_of_bscans", writers.retina())
    for case in ("TrainingSpectralis/TRAIN001", "TrainingCirrus/TRAIN002"):
        (folder / "RETOUCH" / case).mkdir(parents=True)
        writers.itk(folder / "RETOUCH" / case / "oct.mhd", read_volume(scan).voxels)
        writers.itk(folder / "RETOUCH" / case / "reference.mhd", (read_volume(scan).voxels > 0).astype("uint8"))
    return folder


@pytest.fixture
def _in_a_copy(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield
    mlflow.set_tracking_uri(None)


def prepare(code, trained_run, folder):
    """Make what a page takes for granted, and return the names that its Python does."""
    if "runs:/" in code:
        recipe = str(trained_run / "configs/train.json")
        launch.train(PLACEHOLDERS["LIST"], "runs/first", recipe, init_from=trained_run, epochs=1, epoch_length=1)
    elif "--output_dir runs/first" not in code:
        shutil.copytree(trained_run, "runs/first")
    if "OUT_A" in code:
        launch.evaluate(PLACEHOLDERS["LIST"], trained_run, "OUT_A")
        shutil.copytree("OUT_A", "OUT_B")
    volume = read_volume(folder / "scan.nii.gz")
    return {
        "array": ndimage.zoom(volume.voxels, np.divide(volume.spacing, [0.0117, 0.0039, volume.spacing[2]]), order=0)
    }


def run_command(line, numbers):
    words = words_of(line.replace("--output_dir RUN", "--output_dir NEW"), PLACEHOLDERS, options=False)
    words = [f"out_{next(numbers)}" if word in ("NEW", "OUT") else word for word in words]
    if words[0] == "python":
        name, *flags = words[4:]
        settings = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        monai.bundle.run(name, **settings | (ONE_STEP if name == "training" else {}))
        return
    with_options = words_of(line, PLACEHOLDERS, options=True)
    parse(with_options[with_options.index("segclr-oct") + 1 :])
    if words[0] == "segclr-oct" and words[1] not in ONLY_PARSED:
        short = [f"--{key}={value}" for key, value in ONE_STEP.items()] if words[1] in ("train", "adapt") else []
        assert main([*words[1:], *short]) == 0, line


def has_code(page):
    return any(language == "python" or command_lines(text) for language, text in blocks(page))


@pytest.mark.usefixtures("_in_a_copy")
@pytest.mark.parametrize("page", filter(has_code, PAGES), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_page_runs(page, trained_run, tmp_path):
    names, numbers = prepare("".join(text for _, text in blocks(page)), trained_run, tmp_path), count()
    for language, text in blocks(page):
        if language != "python":
            for line in command_lines(text):
                run_command(line, numbers)
        elif page.name != "serve.md":
            if "RUN_ID" in text:
                text = text.replace("RUN_ID", (tmp_path / "runs/first/mlflow_run_id.txt").read_text().strip())
            exec(compile(text, page.name, "exec"), names)
