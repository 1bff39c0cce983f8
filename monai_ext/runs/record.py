"""A run folder's `run.json`, and its rules: claimed by one process, continued only unchanged, never overwritten."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from monai_ext import __version__
from monai_ext.config_text import flatten
from monai_ext.data.cache import SliceCache
from monai_ext.errors import UserError
from monai_ext.files import remove_scratch
from monai_ext.runs.changes import UNRECORDED, changed_data, changed_settings, describe_data, listed
from monai_ext.runs.files import write_json
from monai_ext.runs.model import FORMAT_VERSION, RECORD, WEIGHTS, read_record
from monai_ext.setting_kinds import LOCAL

CHECKPOINT = "models/checkpoint.pt"

Record = dict[str, Any]


def is_finished(root: Path) -> bool:
    """Whether a run has its final weights. Its checkpoint goes last, once MLflow has them too."""
    return read_record(root).get("status") == "finished"


def identity(record: Record) -> str:
    """A digest that tells this run's checkpoints from any other's."""
    if "identity" in record:  # an upgrade has changed the settings' names
        return str(record["identity"])
    return hashlib.sha256(json.dumps([record["settings"], record["data"]], sort_keys=True).encode()).hexdigest()


def learned_settings(config: Mapping[str, Any], start_id: str | None, processes: int) -> dict[str, Any]:
    """The `settings` of a record: each value of the merged config that bears on what the run learns, by its id."""
    learned = flatten({key: value for key, value in config.items() if key not in LOCAL})
    # The model's id rather than its path, which says nothing on another machine and may hold other weights later.
    return dict(json.loads(json.dumps(learned | {"init_from": start_id, "processes": processes}, default=str)))


def is_reusable(root: Path, record: Record) -> bool:
    """Whether the run failed before it had anything to keep."""
    has_weights = (root / WEIGHTS).exists() or any(root.glob("models/checkpoint*.pt"))
    return record.get("status") == "failed" and not has_weights


def earlier_run(root: Path, settings: Mapping[str, Any]) -> Record:
    """The record of the run in `root` that these settings continue; empty if the folder is free.

    Raises:
        UserError: if a run with these settings must not write there.
    """
    if root.exists() and not root.is_dir():
        raise UserError(f"{root}: is a file. Choose a folder as output_dir.")
    record = read_record(root)
    if not record.keys() >= {"status", "settings", "data"}:
        if any(not path.name.startswith(".") for path in root.glob("*")):
            raise UserError(f"{root}: holds other files. Choose a new or empty output_dir.")
        return {}
    if is_reusable(root, record):
        return {}
    changes = changed_settings(record["settings"], settings)
    has_new_ids = record.get("version") != __version__ and settings.keys() - {*record["settings"], *UNRECORDED}
    if record["status"] != "finished" and (record.get("format_version") == 1 or has_new_ids):
        raise UserError(
            f"{root}: holds an unfinished run of segclr-oct {record.get('version')}, whose defaults were others. "
            f"Continue it with `segclr-oct train --datalist LIST --output_dir {root}`, which uses its stored settings."
        )
    _refuse(root, record, changes)
    return record


def locked(root: Path) -> AbstractContextManager[Any]:
    """Take the folder's lock now. Leaving the context gives it back."""
    try:
        return FileLock(root / ".lock", blocking=False).acquire()
    except Timeout as error:
        raise UserError(f"{root}: another run is writing to it. Wait, or choose a new output_dir.") from error
    except OSError as error:
        raise UserError(f"{root}: cannot be written ({error.strerror}). Choose another output_dir.") from error


def claim(root: Path, settings: Mapping[str, Any], cache: SliceCache, held: ExitStack) -> Record:
    """Lock the folder until `held` closes. Returns the record of the run to continue, or a new one, not yet written."""
    held.enter_context(locked(root))
    if record := earlier_run(root, settings):
        _refuse(root, record, changed_data(record, cache))
    else:
        record = {"format_version": FORMAT_VERSION, "version": __version__, "status": "new"}
        record |= describe_data(cache) | {"settings": dict(settings)}
    for folder in (".", "configs", "docs", "models"):
        remove_scratch(root / folder)
    return record


def set_status(root: Path, record: Record, status: str, **outcome: Any) -> Record:
    """Write the record with this status, and return it."""
    record = record | {"status": status} | outcome
    write_json(root / RECORD, record)
    return record


def _refuse(root: Path, record: Record, changes: list[str]) -> None:
    """A finished run is opened only to give MLflow its end, which the checkpoint is left there for."""
    if record["status"] == "finished" and (changes or not (root / CHECKPOINT).exists()):
        raise UserError(f"{root}: holds a finished run, which is never overwritten. Choose a new output_dir.")
    if changes:
        raise UserError(
            f"{root}: holds an unfinished run, but {listed(changes)}. Undo that, or choose a new output_dir."
        )
