import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.reports.tables import write_csv
from monai_ext.study.minutes import training_minutes


def minutes(folder, seconds_by_step, pauses=None):
    """The history of epochs of 100 steps, with a row every 25 and validations of 4 s; `pauses` are by row."""
    rows, now = [], 1.8e9
    for index, seconds in enumerate(seconds_by_step, start=1):
        for duration in [25 * seconds, 4][: 2 if index % 4 == 0 else 1]:
            now += duration + (pauses or {}).get(len(rows), 0)
            rows.append({"step": 25 * index, "time": now})
    write_csv(folder / "history.csv", ["step", "time"], rows)
    return training_minutes(folder / "history.csv")


def test_a_slower_phase_counts_in_full(tmp_path):
    assert minutes(tmp_path, [0.1] * 8 + [0.5] * 8) == pytest.approx((200 * 0.1 + 200 * 0.5 + 4 * 4) / 60)


@given(row=st.integers(0, 19), pause=st.sampled_from([60, 86400, -3600]))
def test_a_pause_or_a_clock_change_anywhere_does_not_count(tmp_path_factory, row, pause):
    assert minutes(tmp_path_factory.mktemp("run"), [0.2] * 16, {row: pause}) == pytest.approx((400 * 0.2 + 4 * 4) / 60)


def test_one_row_tells_no_time(tmp_path):
    assert minutes(tmp_path, [0.1]) is None
