import pytest

from monai_ext.study.minutes import training_minutes


@pytest.mark.parametrize(
    ("history", "minutes"),
    [
        ("step,time,elapsed\n25,1000,30\n50,90000,90\n", 1.5),
        ("step,time\n25,1000\n50,1060\n", None),
        ("step,time,elapsed\n25,1000,\n50,90000,60\n", None),
    ],
)
def test_the_minutes_are_those_recorded_from_the_first_step_on(tmp_path, history, minutes):
    (tmp_path / "history.csv").write_text(history)
    assert training_minutes(tmp_path / "history.csv") == minutes
