"""The spacing that the user gives for each scan of a batch: one for all, or a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai_ext.data.table import TABLE_SUFFIXES, has_value
from monai_ext.errors import UserError
from monai_ext.given_spacing import join_spacing
from monai_ext.measure.scan_rows import read_scan_rows

_NAMES = {"spacing": "spacing", "spacingmm": "spacing"}


def find_spacings(scans: Sequence[Path], spacing: Any) -> dict[Path, Any]:
    """What `read_volume` gets for each of `scans`, which are absolute paths.

    Args:
        spacing: a `GivenSpacing`, None, or a CSV table with `image` and `spacing`. A row is about one scan that its
            user has looked at, so it overrides that scan's header.
    """
    if not str(spacing).lower().endswith(TABLE_SUFFIXES):
        return dict.fromkeys(scans, spacing)
    stated: dict[Path, Any] = {}
    for row in read_scan_rows(Path(spacing), _NAMES, ["spacing"], scans):
        if row.scan is None or not has_value(row.cells["spacing"]):
            continue
        try:
            given = join_spacing(row.cells["spacing"], override_header=True)
        except UserError as error:
            raise UserError(f"{row.where}: the {error}") from None
        if stated.setdefault(row.scan, given) != given:
            raise UserError(f"{row.where}: {row.cells['image']} has an earlier row with another spacing. Keep one.")
    if not stated:
        raise UserError(f"{spacing}: no row gives a spacing for any of the scans. Put their file names under image.")
    return dict.fromkeys(scans) | stated
