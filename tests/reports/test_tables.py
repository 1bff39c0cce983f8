import csv

import numpy as np
import pytest

from monai_ext.reports.tables import write_csv


def read(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.reader(table))


@pytest.mark.parametrize("text", ["=1+1", "+1+A1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_formulas_stay_text_in_cells_and_headings(tmp_path, text):
    write_csv(tmp_path / "t.csv", [text], [{text: text}])
    assert read(tmp_path / "t.csv") == [[f"'{text}"], [f"'{text}"]]


def test_numbers_keep_their_sign_and_gaps_are_empty(tmp_path):
    row = {"a": -1.5, "b": np.float32(-2), "c": None, "d": float("nan"), "e": 'ø,"x"\ny', "unlisted": 1}
    write_csv(tmp_path / "t.csv", "abcdef", [row])
    assert read(tmp_path / "t.csv")[1] == ["-1.5", "-2.0", "", "", 'ø,"x"\ny', ""]


def test_an_interruption_keeps_the_old_table(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [{"a": 1}])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "t.csv", ["a"], ({"a": 1 / n} for n in (2, 0)))
    assert [read(path) for path in tmp_path.iterdir()] == [[["a"], ["1"]]]


def test_a_number_from_a_users_table_keeps_its_sign(tmp_path):
    write_csv(tmp_path / "t.csv", ["refraction"], [{"refraction": "-2,5"}, {"refraction": "+1.25"}])
    assert read(tmp_path / "t.csv")[1:] == [["-2,5"], ["+1.25"]]
