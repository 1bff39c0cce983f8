"""Finding scans in folders."""

from collections.abc import Sequence
from pathlib import Path


def find_scans(inputs: Sequence[Path]) -> list[Path]:
    found = {f for p in map(Path, inputs) for f in (p.rglob("*.nii*") if p.is_dir() else [p])}
    return sorted(f for f in found if f in inputs or not scan_stem(f).endswith("_seg"))


def scan_files(path: Path) -> list[Path]:
    return [Path(path)]


def scan_stem(path: Path) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem
