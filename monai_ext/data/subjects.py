"""Which patient a scan belongs to, from the names of its folders and its file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from monai_ext.data.entries import Entry
from monai_ext.errors import UserError
from monai_ext.io import scan_stem

_PATIENT = re.compile(
    r"(?<![a-z])(?:(?:patient|participant|subject)[-_ ]?[a-z]?\d+|(?:pat|pt|p|subj|sub|case)[-_ ]?\d+"
    r"|(?:patient|participant|subject)[-_ ](?!id(?![a-z]))[a-z][a-z\d]*)",
    re.IGNORECASE,
)
# Folders and endings that say when, or of which eye, a scan was taken.
_OCCASION = (
    r"(?:visit|session|ses|timepoint|tp|month|week|day|year|fu|v|m|w|t)[-_ ]?\d+|\d+[-_ ]?(?:month|week|day|year)s?"
    r"|baseline|follow.?up[-_ ]?\d*|(?:pre|post)(?:.?op)?|before|after|od|os|(?:left|right)(?:.?eye)?|[lr]e?"
)
_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|[0-3]?\d[-_.][0-3]?\d[-_.](?:19|20)\d\d"
_ONLY_OCCASIONS = re.compile(rf"(?:{_OCCASION}|{_DATE})(?:[-_ ](?:{_OCCASION}|{_DATE}))*", re.IGNORECASE)
_OCCASION_ENDING = re.compile(rf"(?<=.)(?:[-_ ](?:{_OCCASION}|{_DATE}))+$", re.IGNORECASE)
_SHOWN_SUBJECTS, _SHOWN_SCANS = 20, 3


def subjects_of(scans: Sequence[Path], root: Path, pattern: str | None = None) -> dict[Path, str]:
    """The subject of each scan below `root` whose path tells it. Any other scan is a subject of its own.

    A name such as `patient_12` or `P012` counts wherever it stands. Failing that, the subject is the first folder below
    `root`, or the file's name without endings such as `_OD` and `_visit2`. Folders of visits and eyes are passed over.

    Args:
        pattern: a regular expression that replaces these rules. It is sought in each path from `root`, and its first
            group, or else the whole match, is the subject.
    """
    if pattern is not None:
        return _by_pattern(scans, root, pattern)
    folders = {scan: _folders(scan, root) for scan in scans}
    # A folder that holds all scans, such as `images`, says nothing about any.
    levels = zip(*folders.values(), strict=False)
    skipped = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    found = {scan: _by_names(folders[scan], skipped, scan_stem(scan)) for scan in scans}
    return {scan: subject for scan, subject in found.items() if subject}


def describe_subjects(entries: Iterable[Entry], root: Path) -> str:
    """The grouping, as lines for a person to check."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.subject].append(entry.image.relative_to(root).as_posix())
    lines = [f"{sum(map(len, groups.values()))} labelled scans of {len(groups)} subjects:"]
    for subject, names in list(groups.items())[:_SHOWN_SUBJECTS]:
        more = f" and {len(names) - _SHOWN_SCANS} more" if len(names) > _SHOWN_SCANS else ""
        lines.append(f"  {subject}: {', '.join(names[:_SHOWN_SCANS])}{more}")
    if len(groups) > _SHOWN_SUBJECTS:
        lines.append(f"  and {len(groups) - _SHOWN_SUBJECTS} more")
    lines.append("All scans of a patient must share a subject. If they do not, give --subject_pattern.")
    return "\n".join(lines)


def _folders(scan: Path, root: Path) -> tuple[str, ...]:
    """A file that holds several scans, as `Ann_OD.e2e` does, counts as a folder without its suffix."""
    return () if scan == root else tuple(scan_stem(Path(name)) for name in scan.parent.relative_to(root).parts)


def _by_names(folders: Sequence[str], skipped: int, stem: str) -> str | None:
    # A shared folder may be one patient's, but not if it is named like `patient_data`.
    for name in (*(name for name in folders[:skipped] if name[-1].isdigit()), *folders[skipped:], stem):
        if patient := _PATIENT.search(name):
            return patient[0]
    for name in folders[skipped:]:
        if not _ONLY_OCCASIONS.fullmatch(name):
            return _OCCASION_ENDING.sub("", name)
    # Something must name the patient, so in `M01/visit2.nii` the folder is no month.
    if folders[skipped:] and _ONLY_OCCASIONS.fullmatch(stem):
        return folders[skipped]
    shortened = _OCCASION_ENDING.sub("", stem)
    return shortened if folders[skipped:] or shortened != stem else None


def _by_pattern(scans: Sequence[Path], root: Path, pattern: str) -> dict[Path, str]:
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        raise UserError(f"the subject pattern {pattern!r} is no regular expression ({error}). Try '^[^_]+'.") from None
    matches = {scan: wanted.search(scan.relative_to(root).as_posix()) for scan in scans}
    subjects = {scan: match[1 if wanted.groups else 0] for scan, match in matches.items() if match}
    if missed := [scan for scan in scans if not subjects.get(scan)]:
        raise UserError(f"{missed[0]}: the subject pattern {pattern!r} finds nothing in its path from {root}.")
    return subjects
