"""Turning a Decathlon document into a data list, and finding what is wrong with its structure.

Tables and folder layouts are first rewritten as such a document, so every form meets the same checks.
"""

import difflib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from monai_ext.classes import Classes, match_names
from monai_ext.data.cases import find_names, find_values
from monai_ext.data.entries import SECTIONS, DataList, Entry
from monai_ext.data.labels import Labels, labels_from_values, parse_labels
from monai_ext.data.splits import leaks
from monai_ext.errors import UserError
from monai_ext.given_spacing import parse_spacing
from monai_ext.io import scan_exists, scan_stem
from monai_ext.setting_kinds import ORIENTATIONS

Document = dict[str, Any]

KEYS = ("labels", "spacing", *SECTIONS)
ENTRY_KEYS = tuple(field.name for field in fields(Entry))
NO_CLASSES = Classes(("background",), (0,))
"""Stands in where the labels are faulty, so that the rest can still be checked."""


class Row(dict[str, Any]):
    """An entry that knows its line in a table."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line


def parse_document(document: Document, path: Path, folder: Path) -> tuple[DataList, list[str]]:
    """What is usable of a document whose paths are relative to `folder`, and every problem with the rest."""
    problems: list[str] = []

    @contextmanager
    def noting(where: str = "") -> Iterator[None]:
        try:
            yield
        except UserError as error:
            problems.append(f"{path}: {where}{error}")

    problems += [
        f"{path}: unknown section {key!r}. {suggest(key, KEYS)}"
        for key, value in document.items()
        if key not in KEYS and not _is_description(key, value)
    ]

    listed: list[tuple[str, Entry]] = []
    for section in SECTIONS:
        items = document.get(section, [])
        if not isinstance(items, list):
            problems.append(f"{path}: {section} must be a list of entries, in [ ].")
            continue
        for number, item in enumerate(items, start=1):
            where = f"line {item.line}: " if isinstance(item, Row) else f"{section} entry {number}: "
            with noting(where):
                entry, faults = _parse_entry(item, section, folder)
                problems += [f"{path}: {where}{fault}" for fault in faults]
                if entry:
                    listed.append((section, entry))
    if not listed and not problems:
        problems.append(f"{path}: lists no scans. Add them under {', '.join(SECTIONS[:4])}.")

    listed = _with_names(listed)
    with noting():
        listed = _with_spacing(listed, document.get("spacing", {}))
    labels = Labels(NO_CLASSES)
    sections = {name: tuple(entry for section, entry in listed if section == name) for name in SECTIONS}
    labelled = sections["training"] + sections["validation"] or sections["test"]
    with noting():
        if "labels" in document:
            labels = parse_labels(document["labels"])
        elif names := find_names(labelled):
            labels = parse_labels({str(value): name for value, name in enumerate(names, start=1)})
        else:
            values, faults = find_values(labelled)
            problems += faults
            if values or not problems:
                labels = parse_labels(labels_from_values(values))
    datalist = DataList(path, labels.classes, labels.ignore, **sections, aliases=labels.aliases)
    return datalist, problems + [f"{path}: {problem}" for problem in (*_repeats(datalist), *_unknown_graded(datalist))]


def suggest(word: str, known: Collection[str]) -> str:
    """The fix for an unknown word."""
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(known)}."


def _is_description(key: str, value: Any) -> bool:
    """Whether a further key only describes the data set, as name, licence and numTraining do."""
    if key.startswith(("num", "modality")):
        return True
    return not isinstance(value, list | dict) and not difflib.get_close_matches(key.lower(), KEYS + ENTRY_KEYS, 1, 0.8)


def _parse_entry(item: Any, section: str, folder: Path) -> tuple[Entry | None, list[str]]:
    """The entry without its faulty parts, if its image exists, and the faults."""
    if isinstance(item, str):
        item = {"image": item}
    if not isinstance(item, dict):
        raise UserError('write it as {"image": ..., "label": ...}.')
    faults = [f"unknown key {key!r}. {suggest(key, ENTRY_KEYS)}" for key in item if key not in ENTRY_KEYS]
    item = {key: value for key, value in item.items() if value not in (None, "", [])}
    if "image" not in item:
        raise UserError(" ".join(["no image is given.", *faults]))

    def optional(key: str, parse: Callable[[Any], Any], value: Any) -> Any:
        try:
            return None if value is None else parse(value)
        except UserError as error:
            faults.append(f"{key} {error}")
            return None

    def existing(value: Any) -> Path:
        path = _path(value, folder)
        if not scan_exists(path):
            raise UserError(f"{path} does not exist. Paths are relative to {folder}.")
        return path

    if section == "unlabeled":
        item = {key: value for key, value in item.items() if key not in ("label", "other_labels")}
    elif "label" not in item and (section != "test" or "other_labels" in item):
        faults.append(f"{item['image']} has no label. Give one, or move the scan to unlabeled.")
    others = item.get("other_labels", [])
    others = others if isinstance(others, list) else [others]
    entry = Entry(
        image=optional("image", existing, item["image"]),
        label=optional("label", existing, item.get("label")),
        other_labels=tuple(filter(None, (optional("other label", existing, other) for other in others))),
        subject=optional("subject", _name, item.get("subject")) or "",
        domain=optional("domain", _name, item.get("domain")) or "",
        spacing=optional("spacing", parse_spacing, item.get("spacing")),
        graded=optional("graded", _class_names, item.get("graded")) or (),
        orientation=optional("orientation", _orientation, item.get("orientation")),
    )
    return entry if entry.image else None, faults


def _path(value: Any, folder: Path) -> Path:
    if not isinstance(value, str) or "\0" in value:
        raise UserError(f"must be one path, not {value!r}.")
    path = folder / os.path.expanduser(value.replace("\\", "/"))  # noqa: PTH111 (Path's raises for an unknown user)
    # A link keeps its own name, which tells the format.
    return Path(os.path.realpath(path.parent), path.name)


def _name(value: Any) -> str:
    if not isinstance(value, str | int):
        raise UserError(f"must be a name, not {value!r}.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in str(value).strip()):
        raise UserError(f"{value!r} holds a control character. Remove it.")
    return str(value).strip()


def _class_names(value: Any) -> tuple[str, ...]:
    """From a list, or from a table's cell such as `IRF, SRF`."""
    names = value if isinstance(value, list) else re.split(r"[,;|]", _name(value))
    return tuple(dict.fromkeys(filter(None, map(_name, names))))


def _unknown_graded(datalist: DataList) -> Iterator[str]:
    known = datalist.classes.names[1:]
    for name in dict.fromkeys(name for _, entry in datalist.entries() for name in entry.graded):
        if known and match_names([name], known) == [None]:
            yield f"graded names {name!r}, which is no class of the list. {suggest(name, known)}"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _orientation(value: Any) -> str:
    word = _folded(str(value)).replace(" ", "_").replace("-", "_")
    if word not in ORIENTATIONS:
        raise UserError(f"is {value!r}. Give {' or '.join(ORIENTATIONS)}, as the file stores the retina.")
    return word


def _with_names(listed: list[tuple[str, Entry]]) -> list[tuple[str, Entry]]:
    """Fill in subjects and domains. Names that differ only in case or blanks become the first of their spellings."""
    stated = {entry.image: entry.subject for _, entry in listed if entry.subject}
    subject_of = _distinct_names({entry.image for _, entry in listed}) | stated
    subjects: dict[str, str] = {}
    domains: dict[str, str] = {}
    named = []
    for section, entry in listed:
        subject = entry.subject or subject_of[entry.image]
        domain = entry.domain or ("target" if section in ("unlabeled", "target_training") else "source")
        subject = subjects.setdefault(_folded(subject), subject)
        domain = domains.setdefault(_folded(domain), domain)
        named.append((section, replace(entry, subject=subject, domain=domain)))
    return named


def _distinct_names(images: Iterable[Path]) -> dict[Path, str]:
    """Each scan's name, with as many of its folders as set it apart: `s01`, or `TRAIN001/oct`."""
    pending = {image: (*image.parent.parts, scan_stem(image)) for image in images}
    names = {}
    depth = 1
    while pending:
        tails = {image: "/".join(parts[-depth:]) for image, parts in pending.items()}
        counts = Counter(_folded(tail) for tail in tails.values())
        for image, tail in tails.items():
            if counts[_folded(tail)] == 1 or depth >= len(pending[image]):
                names[image] = tail
                del pending[image]
        depth += 1
    return names


def _with_spacing(listed: list[tuple[str, Entry]], stated: Any) -> list[tuple[str, Entry]]:
    """Give the entries without a spacing that of their domain, or of the whole list."""
    domains = {_folded(entry.domain) for _, entry in listed}
    spacings = {}
    for domain, value in (stated if isinstance(stated, dict) else dict.fromkeys(domains, stated)).items():
        if domains and _folded(domain) not in domains:
            raise UserError(
                f"spacing names the domain {domain!r}, which no scan has. {suggest(domain, sorted(domains))}"
            )
        try:
            spacings[_folded(domain)] = parse_spacing(value)
        except UserError as error:
            raise UserError(f"the spacing of {domain!r} {error}") from error
    return [
        (section, replace(entry, spacing=entry.spacing or spacings.get(_folded(entry.domain))))
        for section, entry in listed
    ]


def _repeats(datalist: DataList) -> Iterator[str]:
    """Scans, masks and subjects that occur more often than they may."""
    real = {entry.image: entry.image.resolve() for _, entry in datalist.entries()}
    for (section, image), count in Counter((name, real[entry.image]) for name, entry in datalist.entries()).items():
        if count > 1:
            yield f"{image} is listed {count} times in {section}. Keep one entry."
    reported = set()
    for image, sections in leaks(datalist, lambda entry: real[entry.image]):
        reported.add((frozenset(entry.subject for entry in sections.values()), *sections))
        yield f"{image} is in {' and '.join(sections)}. Keep it in one of them."
    for subject, sections in leaks(datalist, lambda entry: entry.subject):
        if (frozenset([subject]), *sections) not in reported:
            yield f"subject {subject!r} is in {' and '.join(sections)}. Keep all scans of a subject in one of them."

    subjects, owners = defaultdict(set), defaultdict(set)
    for _, entry in datalist.entries():
        subjects[entry.image].add(entry.subject)
        for label in filter(None, (entry.label, *entry.other_labels)):
            owners[label].add(entry.image)
    for image, names in subjects.items():
        if len(names) > 1:
            yield f"{image} belongs to the subjects {' and '.join(map(repr, sorted(names)))}. Give it one."
    for label, images in owners.items():
        if label in real:
            yield f"{label} is listed both as a scan and as a mask. Correct one of the two."
        elif len(images) > 1:
            yield f"{label} is the mask of {' and '.join(map(str, sorted(images)))}. Give each scan its own."
