from pathlib import Path

import numpy as np
import pytest

from monai_ext.metrics import Overlap
from monai_ext.reports.evaluation.scores import ScoredVolume, domain_summary, volume_summary
from monai_ext.study.comparison import ALL, comparison_rows, group_results
from monai_ext.study.plan import Run
from monai_ext.study.plots import label_curves, project
from monai_ext.study.results import Result
from monai_ext.study.verdict import judge

NAMES = ["IRF", "SRF"]
VARIED = np.array([30, 40, 50, 60, 70, 45, 55, 50])


def result(recipe, seed, percents, *, subjects=None, share=1.0, target_labels=False):
    """Volumes with this Dice for IRF, of which each holds 100 voxels of 1 nL; SRF is a false positive of 5 in each."""
    volumes = []
    for index, tp in enumerate(percents):
        counts = Overlap(np.array([[tp, 0]]), np.array([[100 - tp, 5]]), np.array([[100 - tp, 0]]))
        subject = str(subjects[index] if subjects else index)
        scan = ScoredVolume(str(index), subject, "b", np.array([0]), counts, None, 0.001, np.ones(1))
        volumes.append(volume_summary(scan, NAMES))
    summary = {"classes": NAMES, "volumes": volumes, "domains": {"b": domain_summary(volumes, NAMES)}}
    return Result(Run(recipe, share, seed, 4, target_labels, {}, {}, {}), Path(), summary, 2.0)


def rows_of(*results):
    rows = comparison_rows(group_results(results), {"b": "target"}, "baseline")
    return {(row["recipe"], row["label_share"], row["class"]): row for row in rows}


def test_seeds_are_averaged_and_differences_are_paired():
    rows = rows_of(result("baseline", 0, VARIED), result("new", 0, VARIED + 8), result("new", 1, VARIED + 12))
    row = rows["new", 1, "IRF"]
    assert (row["seeds"], row["dice"], row["dice_sd"]) == pytest.approx((2, 0.6, 0.02 * 2**0.5))
    # The gain is the same on every scan, so its interval has no width, however much the scans vary.
    assert [row[f"dice_difference{end}"] for end in ("", "_low", "_high")] == pytest.approx([0.1] * 3)
    assert row["dice_high"] - row["dice_low"] > 0.1
    assert (row["uvd_nl"], row["uvd_nl_difference"], row["pooled_dice_difference"]) == pytest.approx((80, -20, 0.1))
    assert rows["baseline", 1, "IRF"]["dice_difference"] is rows["baseline", 1, "IRF"]["dice_sd"] is None


def test_a_class_that_no_truth_holds_counts_in_uvd_but_not_in_dice():
    rows = rows_of(result("baseline", 0, VARIED))
    assert rows["baseline", 1, "SRF"]["dice"] is rows["baseline", 1, "SRF"]["dice_low"] is None
    assert [rows["baseline", 1, ALL][key] for key in ("dice", "pooled_dice", "uvd_nl")] == pytest.approx(
        [0.5, 0.5, 105]
    )


def test_intervals_resample_subjects_not_scans():
    subjects = "aaaabbbb"
    results = (
        result("baseline", 0, [50] * 8, subjects=subjects),
        result("new", 0, [40] * 4 + [80] * 4, subjects=subjects),
    )
    row = rows_of(*results)["new", 1, "IRF"]
    assert (row["dice_difference_low"], row["dice_difference_high"]) == pytest.approx((-0.1, 0.3))


def test_a_share_is_compared_with_the_reference_at_that_share():
    results = [result("baseline", 0, VARIED), result("baseline", 0, VARIED - 20, share=0.5)]
    rows = rows_of(*results, *(result("new", 0, VARIED, share=share) for share in (0.25, 0.5)))
    assert rows["new", 0.5, ALL]["dice_difference"] == pytest.approx(0.2)
    assert rows["new", 0.25, ALL]["dice_difference"] is None
    curves = label_curves([row for row in rows.values() if row["class"] == ALL])
    assert [row["dice"] for row in curves["lines"]["baseline"]] == pytest.approx([0.3, 0.5])
    assert curves["ticks"][0] <= 0.3 < 0.5 <= curves["ticks"][-1]


@pytest.mark.parametrize(
    ("gains", "subjects", "expected"),
    [
        ([10, 12], None, "use new: Dice 0.610. It beats baseline"),
        ([10], None, "one seed cannot show"),
        ([20, -2], None, "the seeds overlap"),
        ([np.array([20, -18] * 4)] * 2, None, "interval includes 0"),
        ([10, 12], "aabbccdd", "this domain has 4"),
    ],
)
def test_a_winner_needs_subjects_and_seeds_to_agree(gains, subjects, expected):
    results = [result("baseline", seed, VARIED, subjects=subjects) for seed in range(2)]
    results += [result("new", seed, VARIED + gain, subjects=subjects) for seed, gain in enumerate(gains)]
    results += [result("oracle", 0, VARIED + 30, subjects=subjects, target_labels=True)]
    verdict = judge(group_results(results), "b")
    text = " ".join([verdict.answer, *verdict.reasons])
    assert expected in text
    assert ("No clear winner" in text) != ("beats" in text)
    assert "oracle" not in text


def test_projecting_a_plane_keeps_its_shape():
    rng = np.random.default_rng(0)
    flat = rng.normal(size=(9, 2))
    vectors = flat @ np.linalg.qr(rng.normal(size=(5, 2)))[0].T + 7
    plot = project({"a": vectors[:4], "b": vectors[4:]})
    points = np.concatenate(list(plot["points"].values()))
    ratios = np.linalg.norm(points[1:] - points[0], axis=1) / np.linalg.norm(flat[1:] - flat[0], axis=1)
    assert ratios == pytest.approx(ratios[0])
    assert (len(plot["points"]["a"]), plot["explained"], np.abs(points).max()) == pytest.approx((4, 1, 1))
    assert project({"a": [[1.0]]})["points"] == {"a": [[0, 0]]}
