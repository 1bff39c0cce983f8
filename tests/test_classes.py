import pytest

from monai_ext.classes import LESIONS, match_names

NAMES = {
    "IRF": ["irf", "IRC", "CME", "Cysts", "Intra-retinal fluid", "cystoid_spaces"],
    "SRF": ["Srf", "subretinal fluid", "Sub-Retinal_Fluid", "NSD", "serous retinal detachment"],
    "PED": ["ped", "PEDs", "Pigment epithelial detachment", "RPE detachment", "fibrovascular PED"],
    "SHRM": ["shrm", "SRHM", "subretinal hyper-reflective material"],
    None: ["fluid", "IRF+SRF", "drusen", "intraretinal hyperreflective foci", "clipped", "foreground", "sub-RPE fluid"],
}


@pytest.mark.parametrize("lesion", NAMES)
def test_usual_names_are_matched_and_others_are_not(lesion):
    expected = [lesion and LESIONS.names.index(lesion)]
    assert [name for name in NAMES[lesion] if match_names([name], LESIONS.names) != expected] == []


def test_of_two_names_for_one_lesion_the_exact_one_gets_it():
    assert match_names(["cysts", "irf", "HRF"], ["hrf", "IRF"]) == [None, 1, 0]
