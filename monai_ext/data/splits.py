"""Keeping held-out subjects apart, and choosing them where a list does not."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from monai_ext.data.entries import HELD_OUT, DataList, Entry
from monai_ext.errors import UserError, raise_all

VALIDATION_SHARE = 0.2

Key = TypeVar("Key", bound=Hashable)


def leaks(datalist: DataList, key: Callable[[Entry], Key | None]) -> Iterator[tuple[Key, dict[str, Entry]]]:
    """The keys that a held-out section shares with another, each with its first entry per section."""
    found: dict[Key, dict[str, Entry]] = defaultdict(dict)
    for section, entry in datalist.entries():
        if (value := key(entry)) is not None:
            found[value].setdefault(section, entry)
    for value, sections in found.items():
        if len(sections) > 1 and not sections.keys().isdisjoint(HELD_OUT):
            yield value, sections


def for_training(datalist: DataList, *, label_share: float = 1.0) -> DataList:
    """The list as training uses it. The result depends on the subjects' names alone, not on a seed or their order.

    Without a validation section, a fifth of each domain's training subjects is held out, and leaves every other
    section too.

    Args:
        label_share: the share of each domain's training subjects to keep, at least one. A smaller share is a subset
            of a larger one, and validation is the same for all.
    """
    if not 0 < label_share <= 1:
        raise UserError(f"label_share is {label_share}. Give a number above 0 and at most 1.")
    if not datalist.training:
        raise UserError(f"{datalist.path}: the training section is empty. List scans with their labels in it.")
    if not datalist.validation:
        datalist = _hold_out(datalist)
    ranked = _subjects_by_domain(datalist.training)
    raise_all(
        [
            f"{datalist.path}: validation has scans of the domain {domain!r}, which has no labelled training scan. "
            "Model selection must not see target labels: move them to test."
            for domain in sorted({entry.domain for entry in datalist.validation} - ranked.keys())
        ]
    )
    kept = {subject for subjects in ranked.values() for subject in subjects[: _count(label_share, subjects)]}
    return replace(datalist, training=tuple(entry for entry in datalist.training if entry.subject in kept))


def _hold_out(datalist: DataList) -> DataList:
    ranked = _subjects_by_domain(datalist.training)
    domains_of = defaultdict(list)
    for domain, subjects in ranked.items():
        for subject in subjects:
            domains_of[subject].append(domain)

    # A subject may be scanned on several devices: it leaves them all, unless it is the last of one.
    held: set[str] = set()
    taken: Counter[str] = Counter()
    for domain, subjects in ranked.items():
        for subject in subjects:
            wanted = subject not in held and taken[domain] < _count(VALIDATION_SHARE, subjects)
            if wanted and all(taken[other] + 1 < len(ranked[other]) for other in domains_of[subject]):
                held.add(subject)
                taken.update(domains_of[subject])
    if not held:
        raise UserError(
            f"{datalist.path}: no subject can be held out for validation. "
            "Label scans of at least two subjects of one domain."
        )

    def rest(entries: Iterable[Entry]) -> tuple[Entry, ...]:
        return tuple(entry for entry in entries if entry.subject not in held)

    return replace(
        datalist,
        training=rest(datalist.training),
        validation=tuple(entry for entry in datalist.training if entry.subject in held),
        unlabeled=rest(datalist.unlabeled),
        target_training=rest(datalist.target_training),
    )


def _subjects_by_domain(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """Subjects are ordered by a hash, since names often follow the date or the diagnosis."""
    subjects = defaultdict(set)
    for entry in entries:
        subjects[entry.domain].add(entry.subject)
    return {
        domain: sorted(subjects[domain], key=lambda subject: hashlib.sha256(subject.encode()).digest())
        for domain in sorted(subjects)
    }


def _count(share: float, subjects: Sequence[str]) -> int:
    return max(1, round(share * len(subjects)))
