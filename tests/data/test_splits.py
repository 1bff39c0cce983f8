from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import Classes
from monai_ext.data.datalist import DataList, Entry, for_training
from monai_ext.errors import UserError

EMPTY = DataList(Path("list.json"), Classes(["background", "IRF"], [0, 1]))


def scans(subjects, domain="source", visits=2):
    return tuple(
        Entry(Path(f"/{domain}/{subject}_{visit}.nii"), Path("/mask.nii"), subject=f"p{subject}", domain=domain)
        for subject in subjects
        for visit in range(visits)
    )


def subjects(entries):
    return {entry.subject for entry in entries}


def test_a_fifth_of_each_domain_is_held_out():
    split = for_training(replace(EMPTY, training=scans(range(20), "x") + scans(range(20, 23), "y") + scans([99], "z")))
    counts = [len(subjects(entry for entry in split.validation if entry.domain == domain)) for domain in "xyz"]
    assert counts == [4, 1, 0]


@given(st.sets(st.integers(0, 12), min_size=3), st.sets(st.integers(0, 12), min_size=2), st.randoms())
def test_the_split_leaks_nothing_and_ignores_the_order(first, second, random):
    training = scans(first, "x") + scans(second, "y")
    datalist = replace(EMPTY, training=training, unlabeled=scans(range(14), "t"), target_training=scans(range(14), "t"))
    split = for_training(datalist)
    held = subjects(split.validation)
    assert held
    assert set(split.training + split.validation) == set(training)
    assert held.isdisjoint(subjects(split.training))
    assert subjects(split.unlabeled) == subjects(split.target_training) == subjects(datalist.unlabeled) - held
    assert {entry.domain for entry in split.training} == {"x", "y"}
    assert for_training(split) == split
    shuffled = replace(datalist, training=tuple(random.sample(training, len(training))))
    assert subjects(for_training(shuffled).validation) == held


def test_label_shares_are_nested_with_validation_fixed():
    datalist = replace(EMPTY, training=scans(range(25)), unlabeled=scans(range(30, 33), "target"))
    splits = [for_training(datalist, label_share=share) for share in (0.01, 0.1, 0.5, 1)]
    kept = [subjects(split.training) for split in splits]
    assert list(map(len, kept)) == [1, 2, 10, 20]
    assert kept[0] < kept[1] < kept[2] < kept[3]
    assert len({(split.validation, split.unlabeled) for split in splits}) == 1


@pytest.mark.parametrize(
    ("sections", "share", "expected"),
    [
        ({}, 1, "training section is empty"),
        ({"training": scans([1])}, 1, "at least two subjects"),
        ({"training": scans([1]), "validation": scans([2], "cirrus")}, 1, "'cirrus'.*must not see target labels"),
        ({"training": scans([1, 2])}, 0, "label_share"),
        ({"training": scans([1, 2])}, 50, "label_share"),
    ],
)
def test_lists_that_cannot_train_are_refused(sections, share, expected):
    with pytest.raises(UserError, match=expected):
        for_training(replace(EMPTY, **sections), label_share=share)
