from pathlib import Path

import numpy as np

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.measure.coverage import Coverage
from monai_ext.measure.thickness import thickness_map
from monai_ext.volume import FileGrid, Spacing, Volume


def test_an_ascan_in_which_the_surfaces_meet_has_no_thickness():
    volume = Volume(np.zeros((3, 100, 1)), Spacing(0.01, 0.004, None), Path("scan"), FileGrid(np.eye(4)))
    surfaces = Surfaces(ilm=np.array([[80.0], [10.0], [75.0]]), bruch=np.full((3, 1), 80.0))
    np.testing.assert_allclose(thickness_map(surfaces, 0.004, Coverage(volume)), [[np.nan, 0.28, 0.02]], rtol=1e-5)
