import numpy as np
import pytest

from monai_ext.simulation.rescan import RandDeviced


def test_a_view_keeps_its_anatomy_under_each_devices_own_noise_and_grey_curve():
    view = np.full((1, 64, 64), 26, np.uint8)
    view[:, 20:44] = 166
    rescan = RandDeviced("image_pair", pixel_mm=(0.008, 0.02))
    first, again, other = (rescan.set_random_state(seed)({"image": view, "image_pair": view}) for seed in (0, 0, 1))
    assert first["image"] is view
    assert np.array_equal(first["image_pair"], again["image_pair"])
    assert not np.array_equal(first["image_pair"], other["image_pair"])
    for recorded in (first["image_pair"], other["image_pair"]):
        assert (recorded.dtype, recorded.shape) == (np.uint8, view.shape)
        assert recorded[:, 24:40].std() > 2
        assert (recorded[:, :16].mean(), recorded[:, 24:40].mean()) == pytest.approx((26, 166), rel=0.2)
        assert np.corrcoef(recorded.ravel(), view.ravel())[0, 1] > 0.8
