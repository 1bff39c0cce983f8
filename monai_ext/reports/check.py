"""`segclr-oct check`: every problem of a data list at once, and what its domains look like."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from monai_ext.classes import Classes
from monai_ext.data.cases import read_classes, read_scan
from monai_ext.data.checks import ScanSummary, cautions, class_counts, cross_check, summarise
from monai_ext.data.datalist import DataList, Entry, for_training, inspect_datalist
from monai_ext.data.entries import SECTIONS
from monai_ext.errors import UserError
from monai_ext.io import read_label
from monai_ext.reports.pages import write_page
from monai_ext.reports.pages.viewer import Painter, legend, runs
from monai_ext.volume import Volume

SAMPLES = 6
"""Pictures for each domain."""

Sample = dict[str, Any]
"""A `picture` and its `masks`, as the page's gallery takes them."""


@dataclass
class _Survey:
    """What remains of the files once each has been read and let go."""

    problems: list[str]
    notes: list[str] = field(default_factory=list)
    reader_notes: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    summaries: dict[Path, ScanSummary] = field(default_factory=dict)
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class _Domain:
    name: str
    facts: dict[str, str]
    samples: list[Sample]


def run_check(datalist_path: str | Path, output_dir: Path | None = None) -> int:
    """Print the findings, write them to `output_dir/check.html` if given, and return the exit status."""
    try:
        datalist, problems = inspect_datalist(datalist_path)
    except UserError as error:
        _print_list("problem", [str(error)])
        return 1
    survey = _Survey(problems)
    datalist = _as_trained(datalist, survey)

    scans = defaultdict(list)
    for _, entry in datalist.entries():
        scans[entry.image].append(entry)
    pictured = _choose_samples(datalist) if output_dir else set()
    for entries in tqdm(scans.values(), desc="Reading", unit="scan", disable=None, leave=False):
        # A scan may also be listed without its label. It is read once for each distinct way of reading it.
        labelled = {(entry.label, entry.other_labels, entry.spacing): entry for entry in entries if entry.label}
        for entry in labelled.values() or entries[:1]:
            _read_entry(entry, datalist, survey, picture=entry.image in pictured)

    problems = list(dict.fromkeys(survey.problems + cross_check(datalist, survey.summaries)))
    notes = survey.notes + cautions(datalist, survey.summaries)
    for note, (first, *more) in survey.reader_notes.items():
        notes.append(f"{first} and {len(more)} more: {note}" if more else f"{first}: {note}")
    domains = [
        _Domain(name, _facts(name, datalist, survey.summaries), survey.samples[name])
        for name in dict.fromkeys(entry.domain for _, entry in datalist.entries())
    ]
    for domain in domains:
        print(f"Domain {domain.name}", *(f"  {name:<19} {fact}" for name, fact in domain.facts.items()), "", sep="\n")
    _print_list("note", notes)
    _print_list("problem", problems)
    if not problems:
        print(f"No problems in {len(scans)} scans.")
    if output_dir:
        page = Path(output_dir) / "check.html"
        findings = {"problems": problems, "notes": notes, "domains": domains}
        write_page("check.html", page, datalist=datalist.path, legend=legend(datalist.classes), **findings)
        print(f"Sample B-scans: {page}")
    return int(bool(problems))


def _as_trained(datalist: DataList, survey: _Survey) -> DataList:
    """The list with the validation split that training would make, where it can be told."""
    if not datalist.training:
        if not survey.problems:
            survey.notes.append("The training section is empty, so this list cannot train a model.")
        return datalist
    try:
        split = for_training(datalist)
    except UserError as error:
        # Entries that were left out for their own problems may be all that the split lacks.
        if datalist.validation or not survey.problems:
            survey.problems.append(str(error))
        return datalist
    if not datalist.validation:
        held = ", ".join(sorted({entry.subject for entry in split.validation}))
        survey.notes.append(f"There is no validation section, so training holds out these subjects: {held}.")
    return split


def _choose_samples(datalist: DataList) -> set[Path]:
    """Scans spread evenly over each domain's entries with a mask, and over the others where those are too few."""
    chosen: set[Path] = set()
    for domain in {entry.domain for _, entry in datalist.entries()}:
        entries = [entry for _, entry in datalist.entries() if entry.domain == domain]
        labelled = dict.fromkeys(entry.image for entry in entries if entry.label)
        others = dict.fromkeys(entry.image for entry in entries if entry.image not in labelled)
        first = _spread(list(labelled), SAMPLES)
        chosen |= first | _spread(list(others), SAMPLES - len(first))
    return chosen


def _spread(paths: Sequence[Path], count: int) -> set[Path]:
    return {paths[round(place)] for place in np.linspace(0, len(paths) - 1, min(count, len(paths)))}


def _read_entry(entry: Entry, datalist: DataList, survey: _Survey, *, picture: bool) -> None:
    try:
        volume = read_scan(entry)
    except UserError as error:
        survey.problems.append(str(error))
        return
    for note in (*volume.notes, *(finding.text for finding in volume.findings)):
        survey.reader_notes[note].append(entry.image)

    def read_mask(path: Path) -> np.ndarray | None:
        try:
            if datalist.classes.foreground:
                return read_classes(path, volume, datalist)
            read_label(path, volume)  # The list's labels are faulty, so only the grid can be checked.
        except UserError as error:
            survey.problems.append(str(error))
        return None

    for other in entry.other_labels:
        read_mask(other)
    label = read_mask(entry.label) if entry.label else None
    survey.summaries[entry.image] = summarise(volume, label, datalist.classes)
    if picture:
        survey.samples[entry.domain].append(_sample(volume, label, datalist.classes))


def _sample(volume: Volume, label: np.ndarray | None, classes: Classes) -> Sample:
    """The B-scan with the most foreground; without any, a graded one near the middle."""
    count = volume.voxels.shape[2]
    counts = np.zeros((count, 1)) if label is None else class_counts(label, classes)
    index = max(range(count), key=lambda at: (counts[at, 1:].sum(), counts[at].any(), -abs(at - count // 2)))
    caption = f"{Path(*volume.path.parts[-2:])}, B-scan {index} (0 to {count - 1})"
    mask = (f"{caption}, no mask", None) if label is None else (caption, runs(label[:, :, index]))
    return {"picture": Painter(volume).picture(index), "masks": [mask]}


def _facts(domain: str, datalist: DataList, summaries: dict[Path, ScanSummary]) -> dict[str, str]:
    facts = {}
    for section in SECTIONS:
        if entries := [entry for entry in getattr(datalist, section) if entry.domain == domain]:
            subjects = {entry.subject for entry in entries}
            facts[section] = f"{_plural(len(entries), 'scan')} of {_plural(len(subjects), 'subject')}"
    images = {entry.image for _, entry in datalist.entries() if entry.domain == domain}
    scans = [summaries[image] for image in images if image in summaries]
    if not scans:
        return facts

    for axis, name in enumerate(("A-scans", "depth", "B-scans")):
        steps = [step for scan in scans if (step := scan.spacing[axis])]
        facts[name] = _span(scan.shape[axis] for scan in scans) + (f", every {_span(steps)} mm" if steps else "")
    if labelled := [scan for scan in scans if scan.voxels]:
        graded, total = sum(len(scan.graded_bscans) for scan in labelled), sum(scan.shape[2] for scan in labelled)
        facts["graded B-scans"] = f"{graded} of {total} in {_plural(len(labelled), 'labelled scan')}"
        for index, name in datalist.classes.foreground.items():
            present = [scan for scan in labelled if scan.voxels[index]]
            facts[f"class {name}"] = f"in {_plural(len(present), 'scan')}"
            if volumes := [scan.nanolitres[index] for scan in present if scan.nanolitres]:
                facts[f"class {name}"] += f"; graded volume {_span(volumes)} nL, median {_span([np.median(volumes)])}"
    return facts


def _span(values: Iterable[float]) -> str:
    """`512`, or `0.01133 to 0.012`: four significant digits at most, and never an exponent."""
    ordered = sorted(values)
    ends = (np.format_float_positional(end, 4, fractional=False, trim="-") for end in (ordered[0], ordered[-1]))
    return " to ".join(dict.fromkeys(ends))


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _print_list(noun: str, items: Sequence[str]) -> None:
    if items:
        print(f"{_plural(len(items), noun)}:", *items, sep="\n  - ")
