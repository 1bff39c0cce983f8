import pytest

from monai_ext.classes import Classes
from monai_ext.data.labels import labels_from_names, labels_from_values, parse_labels
from monai_ext.errors import UserError


@pytest.mark.parametrize(
    "labels",
    [
        {"0": "background", "1": "IRF", "2": "SRF", "255": "ignore"},
        {"255": "ignore", "2": "SRF", "1": " IRF"},
        {"background": 0, "IRF": 1, "SRF": 2, "ignore": 255},
        labels_from_names(["IRF", "SRF", "255=ignore"]),
        labels_from_names(["background", "IRF", " 255 : ignore", "2=SRF", ""]),
    ],
)
def test_all_spellings_give_the_same_classes(labels):
    assert parse_labels(labels) == (Classes(["background", "IRF", "SRF"], [0, 1, 2]), (255,), ())


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["IRF"], "must map values to names"),
        ({"0": "background"}, "from 1 to 254 classes"),
        ({str(value): f"c{value}" for value in range(256)}, "from 1 to 254 classes"),
        ({"one": "IRF"}, "needs one value"),
        ({"70000": "IRF"}, "needs one value"),
        ({"fluid": [1, 2]}, "needs one value"),
        ({"1": "IRF\nSRF"}, "plain text"),
        ({"IRF": 1, "SRF": 1}, "two names"),
        ({"#FF0000": "IRF", "#ff0000": "SRF"}, "two names"),
        ({"0": "ignore", "1": "IRF"}, "must be named background"),
    ],
)
def test_faulty_labels_are_refused(labels, expected):
    with pytest.raises(UserError, match=expected):
        parse_labels(labels)


@pytest.mark.parametrize("names", [["IRF", "ignore"], ["IRF=1"], ["IRF", "1=SRF"]])
def test_typed_names_with_an_unclear_value_are_refused(names):
    with pytest.raises(UserError, match="VALUE=NAME"):
        labels_from_names(names)


@pytest.mark.parametrize(
    ("values", "expected"), [({0}, "no mask shows any"), ({0, 1, 2, 255}, "both 1 and 255"), (range(99), "JPEG")]
)
def test_ambiguous_mask_values_are_not_guessed(values, expected):
    with pytest.raises(UserError, match=expected):
        labels_from_values(values)
