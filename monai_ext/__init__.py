"""Retinal fluid segmentation across OCT devices: the components of the SegCLR-OCT bundle."""

__version__ = "0.1.0"
