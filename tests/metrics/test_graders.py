from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import IGNORE
from monai_ext.metrics import compare_graders


def bscan(text):
    return np.array([{".": 0, "#": 1, "?": IGNORE}[mark] for mark in text], np.uint8).reshape(-1, 1, 1)


@pytest.mark.parametrize(
    ("model", "graders", "case", "by_dice", "by_uvd"),
    [
        pytest.param("###...", ["##....", "####.."], True, True, True, id="between two graders"),
        pytest.param("....##", ["##....", "###..."], True, False, False, id="elsewhere"),
        pytest.param("####..", ["##....", "###...", "#....."], True, True, True, id="beats only the worst pair"),
        pytest.param("....#.", ["#.....", "..#..."], True, False, False, id="a tie is not enough"),
        pytest.param("##....", ["##....", "##...."], True, True, True, id="exact agreement"),
        pytest.param("####..", ["#.....", ".....#"], True, True, False, id="the metrics differ"),
        pytest.param("#.....", ["......", "......"], True, False, False, id="false positive"),
        pytest.param("......", ["......", "#....."], True, True, True, id="empty like one grader"),
        pytest.param("......", ["......", "......"], False, False, False, id="nobody marks it"),
        pytest.param("#...##", ["#....#", "#...??"], True, True, True, id="only the common region"),
        pytest.param("#.....", ["#.....", "??????"], False, False, False, id="one grader"),
        pytest.param("#.....", ["#.....", "??????", "##...."], True, True, True, id="a third grader is absent"),
        pytest.param("......", ["??????", "#.....", "##...."], False, False, False, id="not predicted"),
        pytest.param("#....#", ["#..???", "???..#"], False, False, False, id="no common region"),
    ],
)
def test_verdicts(model, graders, case, by_dice, by_uvd):
    found = compare_graders(bscan(model), [bscan(grader) for grader in graders], 2)
    assert (found.cases.item(), found.within_dice.item(), found.within_uvd.item()) == (case, by_dice, by_uvd)


@given(graders=st.integers(2, 4), seed=st.integers(0, 999))
def test_matches_the_definition_on_sets_of_pixels(graders, seed):
    masks = np.random.default_rng(seed).choice(3, (graders + 1, 3, 2, 4), p=[0.6, 0.3, 0.1]).astype(np.uint8)
    found = compare_graders(masks[0], masks[1:], 3)

    def dice(first, second):
        return 2 * len(first & second) / (len(first) + len(second)) if first | second else 1

    for index, column in np.ndindex(4, 2):
        model, *people = [set(np.flatnonzero(mask[..., index] == column + 1)) for mask in masks]
        pairs = list(combinations(people, 2))
        case = bool(model.union(*people))
        by_dice = any(dice(model, person) > dice(*pair) for person in people for pair in pairs)
        by_uvd = any(len(model ^ person) < len(first ^ second) for person in people for first, second in pairs)
        assert found.cases[index, column] == case
        assert found.within_dice[index, column] == (case and (by_dice or model in people))
        assert found.within_uvd[index, column] == (case and (by_uvd or model in people))
        assert found.graders.uvd[index, column] == pytest.approx(np.mean([len(a ^ b) for a, b in pairs]))
        assert found.model.tp[index, column] == pytest.approx(np.mean([len(model & person) for person in people]))
