"""The slice cache: each scan is decoded once, and its bands are read from disk one at a time."""

import hashlib
import json
import os
import sys
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from monai_ext.data.cases import read_case
from monai_ext.data.checks import ScanSummary, cautions, cross_check, summarise
from monai_ext.data.entries import DataList, Entry
from monai_ext.errors import UserError, raise_all
from monai_ext.files import atomic_path, write_text
from monai_ext.io import scan_files
from monai_ext.ranks import rank, wait_for_all
from monai_ext.transforms.view import CHUNK, RetinaView, middle_rows

VERSION = 1  # of the files and of the view's algorithm: a change leaves older entries unused


@dataclass(frozen=True)
class BandStack:
    """The bands of one scan on disk, indexed like a (1, H, W, B-scan) array whose height varies: `stack[..., b]`."""

    path: Path
    offsets: Sequence[int]
    heights: Sequence[int]
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, max(self.heights), self.width, len(self.heights)

    def __getitem__(self, index: tuple[Any, int]) -> np.ndarray:
        height, offset = self.heights[index[1]], self.offsets[index[1]]
        try:
            return np.fromfile(self.path, np.uint8, height * self.width, offset=offset).reshape(1, height, self.width)
        except (OSError, ValueError) as error:
            raise UserError(f"{self.path}: the slice cache changed during the run. Run the command again.") from error


@dataclass(frozen=True)
class CachedScan:
    """A scan's bands, and their labels if it has any. `checksum` covers both."""

    entry: Entry
    summary: ScanSummary
    checksum: int
    images: BandStack
    labels: BandStack | None


class SliceCache:
    """The training, validation and unlabelled scans of a data list, checked and ready to sample.

    No other section is opened. A file that has changed, and a cache entry that is damaged, are decoded again.

    Args:
        folder: shared between runs; by default `segclr-oct` in the user's cache folder.
    """

    def __init__(self, *, datalist: DataList, view: RetinaView, folder: str | Path | None = None) -> None:
        self.datalist = datalist
        self.view = view
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.folder = Path(folder) if folder else user_cache / "segclr-oct"

        # The first rank fills the cache; the others then find it full, or fill their own machine's.
        if rank():
            wait_for_all()
        scans = self._load([*datalist.training, *datalist.validation, *datalist.unlabeled])
        if not rank():
            wait_for_all()
        self.training = [scans[entry] for entry in datalist.training]
        self.validation = [scans[entry] for entry in datalist.validation]
        self.unlabeled = [scans[entry] for entry in datalist.unlabeled]

    @property
    def fingerprints(self) -> dict[str, str]:
        """By section, a digest of all that training reads of it, wherever the files lie."""
        sections = {"training": self.training, "validation": self.validation, "unlabeled": self.unlabeled}
        return {
            name: _digest([(s.summary.digest, s.summary.spacing, s.checksum, s.entry.domain) for s in scans])
            for name, scans in sections.items()
        }

    def _load(self, entries: list[Entry]) -> dict[Entry, CachedScan]:
        scans, problems = {}, []
        for entry in tqdm(entries, "Reading scans", unit="scan", delay=2, leave=False, disable=None):
            try:
                path = self.folder / f"{self._key(entry)}.bands"
                scans[entry] = _open(path, entry) or self._build(path, entry)
            except UserError as error:
                if isinstance(error.__cause__, OSError) and str(self.folder) in str(error):
                    raise  # the cache cannot be written, which would fail every further scan alike
                problems.append(str(error))
        # A scan may be listed both with its label and without; the checks need the former.
        summaries = {entry.image: scan.summary for entry, scan in reversed(scans.items())}
        raise_all(problems + cross_check(self.datalist, summaries))
        for caution in cautions(self.datalist, summaries) if not rank() else ():
            print(f"Note: {caution}", file=sys.stderr)
        return scans

    def _key(self, entry: Entry) -> str:
        files = [file for path in (entry.image, entry.label) if path for file in scan_files(path)]
        # The time of the last status change moves even when a copy restores the time of modification.
        stamps = [(file, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
        numbering = entry.label and (self.datalist.classes.values, self.datalist.ignore)
        return _digest([VERSION, entry.image, stamps, entry.spacing, numbering, self.view.pixel_mm, self.view.height])

    def _build(self, path: Path, entry: Entry) -> CachedScan:
        volume, label = read_case(entry, self.datalist)
        heights, checksum = [], 0
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            for start in range(0, volume.voxels.shape[2], CHUNK):
                bands = self.view(volume.voxels.T[start : start + CHUNK], volume.spacing)
                planes = [bands.images] + ([] if label is None else [bands.place_labels(label.T[start:][:CHUNK])])
                for index, height in enumerate(bands.heights):
                    for plane in planes:
                        data = plane[index, middle_rows(plane.shape[1], height)].numpy().tobytes()
                        file.write(data)
                        checksum = zlib.crc32(data, checksum)
                heights += bands.heights
        summary = asdict(summarise(volume, label, self.datalist.classes))
        record = {"heights": heights, "width": bands.images.shape[2], "checksum": checksum, "summary": summary}
        write_text(path.with_suffix(".json"), json.dumps({"record": record, "digest": _digest(record)}))
        return _describe(path, entry, record)


def _open(path: Path, entry: Entry) -> CachedScan | None:
    """The cached scan, or None if it is missing or damaged."""
    try:
        stored = json.loads(path.with_suffix(".json").read_bytes())
        record = stored["record"]
        intact = stored["digest"] == _digest(record) and record["checksum"] == zlib.crc32(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return _describe(path, entry, record) if intact else None


def _describe(path: Path, entry: Entry, record: dict[str, Any]) -> CachedScan:
    heights, width = record["heights"], record["width"]
    sizes = np.array(heights) * width
    offsets = (np.cumsum(sizes) - sizes) * (2 if entry.label else 1)  # a label follows its band
    images = BandStack(path, offsets.tolist(), heights, width)
    labels = BandStack(path, (offsets + sizes).tolist(), heights, width) if entry.label else None
    return CachedScan(entry, ScanSummary(**record["summary"]), record["checksum"], images, labels)


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]
