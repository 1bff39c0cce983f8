"""Whether numbered pictures are neighbouring B-scans of one eye, or scans of several that only share a folder."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats import pictures

# Each as the word before a number.
BSCAN_WORD = re.compile(r"(b.?scan|slice|frame)[\W_]*$", re.IGNORECASE)
PERSON_WORD = re.compile(
    r"(?<![a-z])(patient|pat|pt|p|subject|subj|sub|participant|case|eye|id|visit)[\W_]*$", re.IGNORECASE
)

_THUMBNAIL = (64, 128)
_SAMPLED_PAIRS = 7
_WHITE = 0.94
# The median likeness of real B-scans of one eye, up to 1 mm apart, is 0.76 and more; of different eyes, about 0.55.
_ALIKE = 0.73
# A few pictures are more often alike by chance. Against the word in their names, only a long and dense series counts.
_LONG_SERIES, _ALIKE_IF_SHORT, _ALIKE_IF_PERSONS = 5, 0.8, 0.85
_ALIKE_IF_BSCANS = 0.65
# Where another eye begins, 1 - likeness is at least this, and this many times that of each of the pairs around.
_JUMP, _JUMP_FACTOR, _PAIRS_AROUND = 0.12, 2.5, 2


def counts_bscans(pattern: str) -> bool:
    """Whether the word before the `#` says that these are B-scans of one scan, however far apart they lie."""
    return bool(BSCAN_WORD.search(pattern.rpartition("#")[0]))


def are_neighbours(pattern: str, files: Sequence[Path]) -> bool:
    """Judge by the word before the `#` of `pattern`, by the pictures' sizes, and by how alike a few of them look."""
    of_persons = bool(PERSON_WORD.search(pattern.rpartition("#")[0]))
    if of_persons and len(files) < _LONG_SERIES:
        return False
    sizes = Counter(map(pictures.size_of, files))
    if len(files) - max(sizes.values()) > max(1, len(files) // 10) or len(sizes) == len(files):
        return False
    firsts = np.unique(np.linspace(0, len(files) - 2, _SAMPLED_PAIRS).astype(int)).tolist()
    try:
        needed = {*firsts, *(first + 1 for first in firsts)}
        small = {index: _thumbnail(pictures.read_bscan(files[index])) for index in needed}
    except BadFile:
        # Reading the series says what is wrong with it.
        return not of_persons
    likeness = np.median([_likeness(small[first], small[first + 1]) for first in firsts])
    if counts_bscans(pattern):
        return bool(likeness >= _ALIKE_IF_BSCANS)
    if of_persons:
        return bool(likeness >= _ALIKE_IF_PERSONS)
    return bool(likeness >= (_ALIKE if len(files) >= _LONG_SERIES else _ALIKE_IF_SHORT))


def start_of_another_eye(bscans: np.ndarray) -> int | None:
    """The index at which a run of (B-scan, row, column) jumps from one smooth series to another, if it does.

    A blink is no such jump: it is unlike the B-scans on both of its sides, or lies at an end.
    """
    unlike = [1 - _likeness(one, other) for one, other in pairwise(map(_thumbnail, bscans))]
    for pair in range(1, len(unlike) - 1):
        around = unlike[max(0, pair - _PAIRS_AROUND) : pair] + unlike[pair + 1 : pair + 1 + _PAIRS_AROUND]
        if unlike[pair] > max(_JUMP, _JUMP_FACTOR * max(around)):
            return pair + 1
    return None


def _thumbnail(bscan: np.ndarray) -> np.ndarray:
    """(row, column): how far the picture departs from its background, without speckle and white borders."""
    bscan = bscan.astype(np.float32, order="C")
    small = np.array(Image.fromarray(bscan).resize(_THUMBNAIL, Image.Resampling.BOX))
    background = np.median(small)
    if small.max() - background < background - small.min():
        # The retina is dark on white.
        return (background - small).clip(0)
    return np.where(small > _WHITE * bscan.max(), 0, (small - background).clip(0))


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation at the best shift in depth, since the eye moves between B-scans."""
    one, other = one - one.mean(), other - other.mean()
    products = np.fft.irfft(np.fft.rfft(one, axis=0) * np.fft.rfft(other, axis=0).conj(), axis=0).sum(axis=1)
    return float(products.max() / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
