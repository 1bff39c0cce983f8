"""Which side of a raster is nasal and which superior, as far as the file or the user says."""

from monai_ext.findings import Finding
from monai_ext.measure import etdrs
from monai_ext.measure.eyes import Eye
from monai_ext.volume import Volume


class Sides:
    """What the file states wins over what the user does. Nothing is assumed.

    Attributes:
        sectors: the name of each field of the grid whose side is known; None if no side is.
    """

    def __init__(self, volume: Volume, eye: Eye) -> None:
        self._volume, self._eye = volume, eye
        self.laterality = volume.laterality or eye.laterality
        self.first_bscan = None if volume.turned else volume.first_bscan or eye.first_bscan
        self.sectors = None
        if not volume.turned and (self.laterality or self.first_bscan):
            self.sectors = etdrs.sector_names(self.laterality, self.first_bscan)

    def notes(self) -> list[str]:
        """Which sectors have no name, and why."""
        if self._volume.turned:
            return ["The raster is not horizontal, so its sectors are not named."]
        if not self.sectors:
            return ["Neither the eye nor the order of the B-scans is known, so the sectors are not named."]
        if not self.laterality:
            return ["The eye is not known, so the nasal and temporal sectors are not named."]
        if not self.first_bscan:
            return ["The order of the B-scans is not known, so the superior and inferior sectors are not named."]
        return []

    def findings(self) -> list[Finding]:
        """Where the file contradicts the user, one of them is about another scan."""
        pairs = ((self._volume.laterality, self._eye.laterality), (self._volume.first_bscan, self._eye.first_bscan))
        return [
            Finding("sides contradict", f"The file states {stated}, which is used in place of {given}.")
            for stated, given in pairs
            if stated and given and stated != given
        ]
