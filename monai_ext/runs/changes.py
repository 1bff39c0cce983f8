"""What differs between an earlier run and the one that would continue or join it, in words."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from monai_ext.data.cache import SliceCache
from monai_ext.runs.seen import format_1_fingerprints

LISTED_CHANGES = 5
UNRECORDED = {"network::one_pass": False}
"""What held in release 0.2, which had no setting for it."""


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A phrase for each id whose value differs."""

    def shown(settings: Mapping[str, Any], key: str) -> str:
        return repr(settings[key]) if key in settings else "not given"

    then, now = {**UNRECORDED, **old}, {**UNRECORDED, **new}
    changed = [key for key in {**old, **new} if then.get(key) != now.get(key)]
    return [f"{key} was {shown(old, key)} and is now {shown(new, key)}" for key in changed]


def describe_data(cache: SliceCache) -> dict[str, Any]:
    """Digests alone: a path or a subject could identify a patient, and the folder is meant to be shared."""
    classes = json.dumps([cache.datalist.classes.names, cache.datalist.classes.values])
    scans = {name: [scan.fingerprint[:12] for scan in scans] for name, scans in cache.sections.items()}
    return {"data": cache.fingerprints | {"classes": classes}, "scans": scans}


def changed_data(record: Mapping[str, Any], cache: SliceCache) -> list[str]:
    """A phrase for each way in which the scans differ from those that `describe_data` put in a record."""
    now = describe_data(cache)
    if record["data"].get("classes") != now["data"]["classes"]:
        return ["the data list's classes have changed"]
    changes = []
    for name, scans in cache.sections.items():
        if record["data"].get(name) == now["data"][name]:
            continue
        old, new = record.get("scans", {}).get(name, []), now["scans"][name]
        if "upgraded_from" in record and len(old) == len(new):
            # Release 0.1 took its digests before a scan was put right, as by painting over its lettering.
            new = [
                then if then == digest or then in format_1_fingerprints(scan.entry, cache.datalist) else digest
                for scan, then, digest in zip(scans, old, new, strict=True)
            ]
            if new == old:
                continue
        if unknown := set(new) - set(old):
            paths = [scan.entry.image for scan, digest in zip(scans, new, strict=True) if digest in unknown]
            changes += [f"{path} in {name} is new, or its voxels, label, spacing or domain changed" for path in paths]
        elif len(old) != len(new):
            changes.append(f"the number of scans in {name} was {len(old)} and is now {len(new)}")
        else:
            changes.append(f"the order of the scans in {name} has changed")
    return changes


def listed(changes: Sequence[str]) -> str:
    """The first few, as part of a sentence."""
    rest = len(changes) - LISTED_CHANGES
    return "; ".join(changes[:LISTED_CHANGES]) + (f"; and {rest} more" if rest > 0 else "")
