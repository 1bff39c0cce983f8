import pytest
import torch

from monai_ext.anatomy.surfaces import find_surfaces


def ilm_of(column):
    """From a column spelt with v for vitreous, f for fluid, t for tissue and c for choroid."""
    vitreous, choroid, fluid = (torch.tensor([[float(letter == kind)] for letter in column]) for kind in "vcf")
    return find_surfaces(vitreous, choroid, fluid)[0].item()


def test_a_pool_without_a_roof_lies_outside_the_retina():
    assert ilm_of("v" * 10 + "f" * 40 + "v" * 10 + "t" * 30 + "c" * 10) == pytest.approx(60)


def test_a_cyst_under_a_thin_roof_lies_within_it():
    assert ilm_of("v" * 10 + "t" * 3 + "f" * 20 + "v" * 4 + "f" * 20 + "t" * 10 + "c" * 10) == pytest.approx(10)
