import csv
import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from monai_ext.classes import IGNORE, Classes
from monai_ext.errors import UserError
from monai_ext.reports.evaluation import EvaluationReport, format_summary
from monai_ext.volume import FileGrid, Spacing, Volume

CLASSES = Classes(["background", "IRF", "SRF"], [0, 1, 2])
# A pixel is 0.0001 mm2 and a voxel 0.05 nL.
SPACING = Spacing(0.02, 0.005, 0.5)


def mask(*sizes, value=1):
    """A 20 x 10 B-scan for each size, with that many pixels marked; None leaves it ungraded."""
    bscans = [np.full(200, IGNORE) if size is None else value * (np.arange(200) < size) for size in sizes]
    return np.stack(bscans, axis=-1).reshape(20, 10, -1).astype(np.uint8)


def add(report, prediction, label, others=(), *, name="a.nii", subject=None, domain="d", spacing=SPACING, **geometry):
    voxels = np.random.default_rng(0).integers(256, size=label.shape, dtype=np.uint8)
    volume = Volume(voxels, spacing, Path(name), FileGrid(np.eye(4)), **geometry)
    report.add(volume, prediction, label, others, subject=subject, domain=domain)


def table(report, name):
    with (report.output_dir / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def page(report):
    return (report.output_dir / "report.html").read_text(encoding="utf-8")


def assert_holds(row, **expected):
    assert {key: row[key] for key in expected} == pytest.approx(expected)


@pytest.fixture
def report(tmp_path):
    return EvaluationReport(tmp_path / "out", CLASSES)


def test_the_headline_is_over_volumes_with_the_class_and_false_positives_stay_in_sight(report):
    add(report, mask(100), mask(100), subject="p")
    add(report, mask(10), mask(30), subject="q")
    add(report, mask(40), mask(0), subject="r")
    add(report, mask(0), mask(0), subject="r")
    summary = report.finish()

    domain = summary["domains"]["d"]
    assert_holds(domain, volumes=4, subjects=3, dice=0.75)
    irf = domain["classes"]["IRF"]
    assert_holds(irf, volumes_with_class=2, dice=0.75, dice_low=0.5, dice_high=1, pooled_dice=220 / 280)
    assert_holds(irf, tp=110, fp=40, fn=20, uvd_nl=60 * 0.05 / 4, uvd_mm2=None)
    assert_holds(irf, empty_volumes=2, empty_volumes_with_fp=1, empty_fp_nl=40 * 0.05 / 2)
    assert_holds(domain["classes"]["SRF"], dice=None, pooled_dice=None, uvd_nl=0, empty_volumes=4)
    assert [row["dice"] for row in table(report, "volumes.csv") if row["class"] == "IRF"] == ["1.0", "0.5", "0.0", ""]
    line = re.split(r"\s{2,}", format_summary(summary).splitlines()[1])
    assert line == ["d", "IRF", "2 of 4", "0.750", "0.500 to 1.000", "0.786", "0.8 nL", "1 of 2, 1.0 nL"]


def test_domains_and_classes_are_scored_apart(report):
    add(report, mask(10, 0) + mask(0, 10, value=2), mask(10, 0) + mask(0, 30, value=2), domain="x")
    add(report, mask(10, value=2), mask(10), domain="y")
    summary = report.finish()
    assert {name: domain["dice"] for name, domain in summary["domains"].items()} == {"x": 0.75, "y": 0}
    rows = [(row["domain"], row["class"], row["dice"], row["fp"]) for row in table(report, "domains.csv")]
    assert rows == [
        ("x", "IRF", "1.0", "0"),
        ("x", "SRF", "0.5", "0"),
        ("y", "IRF", "0.0", "0"),
        ("y", "SRF", "", "10"),
    ]


def test_what_nobody_graded_is_not_scored(report):
    label = mask(10, None, 10)
    label[1:, :, 2] = IGNORE
    add(report, mask(10, 50, 200), label)
    add(report, mask(50), mask(None), name="blank.nii")
    summary = report.finish()
    assert_holds(summary["domains"]["d"], volumes=1, graded_bscans=2, dice=1)
    assert [row["bscan"] for row in table(report, "bscans.csv") if row["class"] == "IRF"] == ["0", "2"]
    assert summary["ungraded"] == ["blank.nii"]
    assert "blank.nii" in page(report)
    assert "nothing in them is graded: 1" in format_summary(summary)


def test_uneven_bscans_count_with_their_own_width(report):
    add(report, mask(0, 0, 0), mask(10, 20, 40), positions=np.array([0, 0.1, 0.4]))
    irf = report.finish()["volumes"][0]["classes"]["IRF"]
    assert irf["uvd_nl"] == pytest.approx(0.1 * (10 * 0.1 + 20 * 0.2 + 40 * 0.3))
    rows = [row for row in table(report, "bscans.csv") if row["class"] == "IRF"]
    assert [float(row["uvd_nl"]) for row in rows] == pytest.approx([0.1, 0.4, 1.2])
    assert [float(row["uvd_mm2"]) for row in rows] == pytest.approx([0.001, 0.002, 0.004])


def test_a_scan_without_a_volume_gives_areas_that_never_mix_with_volumes(report):
    add(report, mask(10), mask(30), [mask(20)], spacing=Spacing(0.02, 0.005, None), pattern="line")
    add(report, mask(10), mask(50))
    summary = report.finish()
    assert_holds(summary["volumes"][0]["classes"]["IRF"], uvd_nl=None, uvd_mm2=0.002)
    assert_holds(summary["domains"]["d"]["classes"]["IRF"], uvd_nl=2, uvd_mm2=0.002, grader_grader_uvd_mm2=0.001)
    assert "2.0 nL, 0.0020 mm2" in format_summary(summary)


def test_further_graders_give_the_inter_grader_figures(report):
    add(report, mask(30, 100, 0), mask(20, 10, 0), [mask(40, 12, 0)], domain="twice")
    add(report, mask(30), mask(20), domain="once")
    summary = report.finish()
    irf = summary["domains"]["twice"]["classes"]["IRF"]
    assert_holds(irf, grader_cases=2, within_dice=0.5, within_uvd=0.5, grader_grader_dice=60 / 82)
    assert_holds(irf, grader_grader_uvd_nl=22 * 0.05, model_grader_uvd_nl=(100 + 98) / 2 * 0.05)
    assert "within_dice" not in summary["domains"]["once"]
    assert [row["within_dice"] for row in table(report, "bscans.csv") if row["class"] == "IRF"] == ["1", "0", "", ""]
    assert "Against the graders" in page(report)
    assert "twice: within inter-grader variability in 50% (Dice)" in format_summary(summary)


def test_the_page_shows_the_best_median_and_worst_bscans_and_the_largest_false_positive(report):
    add(report, mask(50, 100, 5, 0), mask(100, 100, 0, 0), name="/data/one/oct.mhd")
    add(report, mask(80, 1, 20, 9), mask(100, 100, 100, 0), name="/data/two/oct.mhd")
    report.finish()
    assert re.findall(r"<h3>(.+?) <span[^>]*>(\S+), B-scan (\d)", page(report)) == [
        ("Best", "one/oct.mhd", "1"),
        ("Median", "one/oct.mhd", "0"),
        ("Worst", "two/oct.mhd", "1"),
        ("Largest false positive", "two/oct.mhd", "3"),
    ]
    assert page(report).count("data:image/jpeg") == 4
    assert "Against the graders" not in page(report)


def test_healthy_eyes_alone_give_a_report(report):
    add(report, mask(0), mask(0), [mask(0)], domain=None)
    summary = report.finish()
    assert summary["domains"]["unspecified"]["dice"] is None
    assert "0 of 1" in format_summary(summary)
    assert "data:image/jpeg" not in page(report)


def test_the_users_text_is_exact_in_json_and_inert_elsewhere(tmp_path):
    text = '=1+1,"<b>é</b>'
    report = EvaluationReport(tmp_path, Classes(["background", text, "classes"], [0, 1, 2]))
    add(report, mask(5), mask(5), [mask(6)], subject=text, domain=text)
    summary = report.finish()
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert summary["volumes"][0]["subject"] == text
    assert summary["domains"][text]["classes"][text]["dice"] == 1
    for name in ("domains.csv", "volumes.csv", "bscans.csv"):
        assert table(report, name)[0]["domain"] == f"'{text}"
    assert "<b>é" not in page(report)


def test_memory_does_not_grow_with_the_voxels_seen(report):
    label = np.zeros((256, 256, 4), np.uint8)
    label[:20, :20] = 1
    add(report, label, label)
    tracemalloc.start()
    for _ in range(30):
        add(report, label.copy(), label.copy())
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < label.nbytes


def test_nothing_graded_or_a_mask_on_another_grid_is_refused(report):
    with pytest.raises(UserError, match=r"a\.nii: a mask has shape"):
        add(report, mask(1), mask(1), [mask(1, 1)])
    add(report, mask(1), mask(None))
    with pytest.raises(UserError, match="nothing to evaluate"):
        report.finish()


def test_evaluation_imports_without_torch():
    code = "import sys, monai_ext.reports.evaluation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=False).returncode == 0


def test_a_table_of_the_users_own_is_kept(report):
    add(report, mask(10), mask(20))
    report.output_dir.mkdir()
    (report.output_dir / "volumes.csv").write_text("mine")
    for _ in range(2):
        report.finish()
    assert {path.name: path.read_text() for path in report.output_dir.glob("*kept*")} == {"volumes.kept1.csv": "mine"}
    assert table(report, "volumes.csv")[0]["tp"] == "10"
