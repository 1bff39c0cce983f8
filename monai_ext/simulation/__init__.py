"""Simulated eyes, and the devices that scan them."""

from monai_ext.simulation.bands import SimulatedBands
from monai_ext.simulation.bscans import simulate_bscan
from monai_ext.simulation.diseases import random_eye
from monai_ext.simulation.scans import scan_eye
from monai_ext.simulation.section import OUTPUTS

__all__ = ["OUTPUTS", "SimulatedBands", "random_eye", "scan_eye", "simulate_bscan"]
