"""The slice cache: each scan is decoded once, and its bands are read from disk one at a time."""

import hashlib
import json
import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from monai_ext.anatomy.scout import scout_id
from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_case
from monai_ext.data.checks import ScanSummary, cautions, cross_check, summarise
from monai_ext.data.entries import DataList, Entry
from monai_ext.errors import UserError, raise_all
from monai_ext.files import atomic_path, remove_scratch
from monai_ext.io import scan_files
from monai_ext.io.legend import cvat_file
from monai_ext.ranks import rank, world_size
from monai_ext.transforms.view import CHUNK, RetinaView, middle_rows
from monai_ext.volume import Volume

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
VERSION = 4  # of the files and of the view's algorithm: a change leaves older entries unused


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
    """A scan's bands, and their labels if it has any.

    `fingerprint` is a digest of its voxels, label, spacing and domain. It is taken before resampling, whose rounding
    may differ between machines, and does not depend on where or in which format the files lie.
    `graded` says by class index whether the label marks that class, and is False for the background.
    `bscans_by_class` has the B-scans whose bands show each class that occurs.
    """

    entry: Entry
    summary: ScanSummary
    fingerprint: str
    images: BandStack
    labels: BandStack | None
    graded: tuple[bool, ...]
    bscans_by_class: Mapping[int, Sequence[int]]

    @property
    def graded_bscans(self) -> Sequence[int]:
        return self.summary.graded_bscans


def bscans_showing(scans: Sequence[CachedScan], index: int, most: int = 12) -> list[tuple[CachedScan, int]]:
    """A few B-scans whose labels hold a class, spread evenly over all that do."""
    holding = [(scan, bscan) for scan in scans for bscan in scan.bscans_by_class.get(index, ())]
    return holding[:: len(holding) // most + 1]


class SliceCache:
    """The training, validation and unlabelled scans of a data list, checked and ready to sample.

    Test scans are read without their labels, only to refuse copies of them in those sections.
    A file that has changed, and a cache entry that is damaged, are decoded again.

    Args:
        folder: shared between runs; by default `segclr-oct` in the user's cache folder. Only the user can read its
            files.
        skip_unreadable: leave out an unlabelled scan that cannot be used, with a note, rather than refuse the list.
    """

    def __init__(
        self, *, datalist: DataList, view: RetinaView, folder: str | Path | None = None, skip_unreadable: bool = False
    ) -> None:
        self.datalist = datalist
        self.view = view
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.folder = Path(folder) if folder else user_cache / "segclr-oct"
        if not folder and self.folder.is_dir():
            with suppress(OSError):  # an earlier release left it readable for all
                self.folder.chmod(PRIVATE_FOLDER)
        self.skip_unreadable = skip_unreadable

        tested = [replace(entry, label=None, other_labels=()) for entry in datalist.test]
        scans = self._load([*datalist.training, *datalist.validation, *datalist.unlabeled, *tested])
        self.training = [scans[entry] for entry in datalist.training]
        self.validation = [scans[entry] for entry in datalist.validation]
        self.unlabeled = [scans[entry] for entry in datalist.unlabeled if entry in scans]
        if datalist.unlabeled and not self.unlabeled:
            raise UserError("None of the unlabelled scans can be used. The notes above say why.")

    @property
    def sections(self) -> dict[str, list[CachedScan]]:
        return {"training": self.training, "validation": self.validation, "unlabeled": self.unlabeled}

    @property
    def fingerprints(self) -> dict[str, str]:
        """By section, a digest of all that training reads of it, wherever the files lie."""
        return {name: _digest([scan.fingerprint for scan in scans]) for name, scans in self.sections.items()}

    def _load(self, entries: list[Entry]) -> dict[Entry, CachedScan]:
        scans, problems = {}, []
        # Each rank starts with a share of its own, and then finds the others' in the cache if they have one in common.
        ordered = dict.fromkeys(entries[rank() :: world_size()] + entries)
        for entry in tqdm(ordered, "Reading scans", unit="scan", delay=2, leave=False, disable=bool(rank()) or None):
            try:
                scans[entry] = self._fetch(entry)
            except UserError as error:
                if isinstance(error.__cause__, OSError) and str(self.folder) in str(error):
                    raise  # the cache cannot be written, which would fail every further scan alike
                if not self.skip_unreadable or entry.label:
                    problems.append(str(error))
                elif not rank():
                    tqdm.write(f"Note: leaving out {error}", sys.stderr)
        # A scan may be listed both with its label and without; the checks need the former.
        summaries = {entry.image: scans[entry].summary for entry in reversed(entries) if entry in scans}
        raise_all(problems + cross_check(self.datalist, summaries))
        for caution in cautions(self.datalist, summaries) if not rank() else ():
            print(f"Note: {caution}", file=sys.stderr)
        return scans

    def _fetch(self, entry: Entry) -> CachedScan:
        path = self.folder / f"{self._key(entry)}.bands"
        if record := _open(path):
            return self._describe(path, entry, record)
        with self._sole_writer(path):
            return self._describe(path, entry, _open(path) or self._build(path, entry))

    @contextmanager
    def _sole_writer(self, path: Path) -> Iterator[None]:
        try:
            self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            held = FileLock(path.with_suffix(".lock")).acquire()
        except OSError as error:
            raise UserError(
                f"{self.folder}: cannot be written ({error.strerror}). Choose another cache_dir."
            ) from error
        with held:
            yield

    def _key(self, entry: Entry) -> str:
        try:
            files = [file for path in (entry.image, entry.label) if path for file in scan_files(path)]
            files += filter(None, [entry.label and cvat_file(entry.label)])
            # The time of the last status change moves even when a copy restores the time of modification.
            stamps = [(file, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
        except OSError as error:
            raise UserError(f"{error.filename}: cannot be read ({error.strerror}). Correct the data list.") from None
        numbering = entry.label and (astuple(self.datalist.classes), self.datalist.ignore, self.datalist.aliases)
        # Users who share a folder cannot read each other's entries, so each has their own.
        owner = os.getuid() if hasattr(os, "getuid") else None
        grid = list(self.view.describe().values())
        stated = entry.spacing, entry.orientation
        return _digest([VERSION, scout_id(), owner, entry.image, stamps, stated, numbering, grid])

    def _build(self, path: Path, entry: Entry) -> dict[str, Any]:
        """Write the entry's bands, and return their record."""
        volume, label = read_case(entry, self.datalist)
        heights: list[int] = []
        shown: list[list[int]] = []
        checksum = 0
        remove_scratch(self.folder, path.name)
        with _private_file(path) as file:
            for planes in self._bands(volume, label):
                for plane in planes:
                    file.write(data := plane.tobytes())
                    checksum = zlib.crc32(data, checksum)
                height, width = planes[0].shape
                heights.append(height)
                shown.append([] if label is None else np.flatnonzero(np.bincount(planes[1].ravel())[:IGNORE]).tolist())
        summary = asdict(summarise(volume, label, self.datalist.classes))
        record = {"heights": heights, "width": width, "classes": shown, "checksum": checksum, "summary": summary}
        record["label"] = None if label is None else hashlib.sha256(np.ascontiguousarray(label.T).data).hexdigest()
        with _private_file(path.with_suffix(".json")) as file:
            file.write(json.dumps({"record": record, "digest": _digest(record)}).encode())
        return record

    def _bands(self, volume: Volume, label: np.ndarray | None) -> Iterator[list[np.ndarray]]:
        """For each B-scan the band of its picture, followed by that of its label if there is one."""
        for start in range(0, volume.voxels.shape[2], CHUNK):
            chunk = (*volume.window, slice(start, start + CHUNK))
            bands = self.view(volume.voxels[chunk].T, volume.spacing)
            planes = [bands.images] + ([] if label is None else [bands.place_labels(label[chunk].T)])
            for index, height in enumerate(bands.heights):
                yield [plane[index, middle_rows(plane.shape[1], height)].numpy() for plane in planes]

    def _describe(self, path: Path, entry: Entry, record: dict[str, Any]) -> CachedScan:
        heights, width = record["heights"], record["width"]
        sizes = np.array(heights) * width
        offsets = (np.cumsum(sizes) - sizes) * (2 if entry.label else 1)  # a label follows its band
        images = BandStack(path, offsets.tolist(), heights, width)
        labels = BandStack(path, (offsets + sizes).tolist(), heights, width) if entry.label else None
        summary = ScanSummary(**record["summary"])
        content = [summary.digest, summary.spacing, record["label"], entry.domain]
        if entry.graded:
            content.append(self.datalist.graded_classes(entry))

        bscans_by_class: dict[int, list[int]] = {}
        for bscan, classes in enumerate(record["classes"]):
            for index in filter(None, classes):
                bscans_by_class.setdefault(index, []).append(bscan)
        marked = {*self.datalist.graded_classes(entry), *bscans_by_class}
        graded = tuple(index in marked for index in range(len(self.datalist.classes)))
        return CachedScan(entry, summary, _digest(content), images, labels, graded, bscans_by_class)


@contextmanager
def _private_file(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as scratch:
        scratch.touch(PRIVATE_FILE)
        with scratch.open("wb") as file:
            yield file


def _open(path: Path) -> dict[str, Any] | None:
    """The record of a cached scan, or None if it is missing or damaged."""
    try:
        stored = json.loads(path.with_suffix(".json").read_bytes())
        record = stored["record"]
        intact = stored["digest"] == _digest(record) and record["checksum"] == zlib.crc32(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return record if intact else None


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]
