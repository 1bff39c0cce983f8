"""The life of a run folder: claimed by one process, continued only unchanged, never overwritten."""

import hashlib
import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from monai_ext import __version__
from monai_ext.bundle.workflow import running_workflow
from monai_ext.config_text import flatten
from monai_ext.data.cache import SliceCache
from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.files import remove_scratch
from monai_ext.handlers import Checkpoint, Tracker
from monai_ext.ranks import from_first_rank, rank, world_size
from monai_ext.runs.files import write_bundle, write_json
from monai_ext.runs.model import FORMAT_VERSION, RECORD, WEIGHTS, read_record
from monai_ext.setting_kinds import LOCAL
from monai_ext.tracking.run import RUN_ID_FILE

CHECKPOINT = "models/checkpoint.pt"
LISTED_CHANGES = 5


def is_finished(root: Path) -> bool:
    """Whether a run has its final weights. Its checkpoint goes last, once MLflow has them too."""
    return read_record(root).get("status") == "finished"


class RunFolder:
    """Trains into `path`, or continues the run that is there. It must be built by the workflow that trains."""

    def __init__(self, path: str | Path) -> None:
        workflow = running_workflow()
        if workflow is None:
            raise UserError("Train through `python -m monai.bundle run` or a ConfigWorkflow, which knows the settings.")
        if int(os.environ.get("WORLD_SIZE", 1)) > world_size() and "TORCHELASTIC_RUN_ID" in os.environ:
            raise UserError("Under torchrun, add multi_gpu_train.json to the config files, so that the ranks connect.")
        self.root = Path(path)
        self.parser = workflow.parser
        self.config = {key: value for key, value in self.parser.get().items() if key != "_meta_"}
        self.checkpoint = Checkpoint(self.root / CHECKPOINT)
        learned = flatten({key: value for key, value in self.config.items() if key not in LOCAL})
        self.settings = json.loads(json.dumps(learned, default=str)) | {"processes": world_size()}

    def check(self) -> None:
        """Refuse a folder that this run must not write to, before any scan is read."""
        from_first_rank(self._earlier_run)

    def train(self, trainer: SemiSupervisedTrainer, cache: SliceCache, tracker: Tracker | None) -> None:
        """Only the first rank reads and writes the folder, so the others need not see it."""
        tracker = None if rank() else tracker
        with ExitStack() as held:
            record = from_first_rank(lambda: self._begin(cache, held))
            if changes := self._changed_settings(record) + _changed_data(record, cache):
                raise UserError(f"Rank {rank()} differs from the first: {_listed(changes)}. Give all ranks the same.")
            identity = json.dumps([record["settings"], record["data"]], sort_keys=True)
            self.checkpoint.attach(trainer, hashlib.sha256(identity.encode()).hexdigest())
            settings = flatten(self.config) | {"processes": world_size()}
            if record["status"] != "finished":
                if trainer.state.iteration and not rank():
                    print(f"Continuing {self.root} from step {trainer.state.iteration}.", file=sys.stderr)
                with self._recording_status(record, trainer, tracker), self.checkpoint.catching_signals():
                    if tracker:
                        tracker.start(trainer, settings)
                    trainer.run()
            elif tracker:
                tracker.start(trainer, settings)
            if not rank():
                self._close(trainer, tracker)

    def _earlier_run(self) -> dict[str, Any]:
        """The record of the run to continue; empty if there is none."""
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root}: is a file. Choose a folder as output_dir.")
        record = read_record(self.root)
        if not record.keys() >= {"status", "settings", "data"}:
            if any(not path.name.startswith(".") for path in self.root.glob("*")):
                raise UserError(f"{self.root}: holds other files. Choose a new or empty output_dir.")
            return {}
        if record["status"] == "failed" and not self.checkpoint.exists() and not (self.root / WEIGHTS).exists():
            return {}
        self._refuse(record, self._changed_settings(record))
        return record

    def _changed_settings(self, record: dict[str, Any]) -> list[str]:
        old, new = record["settings"], self.settings
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        return [f"{key} was {old.get(key)!r} and is now {new.get(key)!r}" for key in changed]

    def _refuse(self, record: dict[str, Any], changes: list[str]) -> None:
        """A finished run is opened only to give MLflow its end, which the checkpoint is left there for."""
        if record["status"] == "finished" and (changes or not self.checkpoint.path.exists()):
            raise UserError(f"{self.root}: holds a finished run, which is never overwritten. Choose a new output_dir.")
        if changes:
            raise UserError(
                f"{self.root}: holds an unfinished run, but {_listed(changes)}. Undo that, or choose a new output_dir."
            )

    def _begin(self, cache: SliceCache, held: ExitStack) -> dict[str, Any]:
        """Claim the folder until `held` closes, and return its record."""
        try:
            held.enter_context(FileLock(self.root / ".lock", blocking=False))
        except Timeout as error:
            raise UserError(f"{self.root}: another run is writing to it. Wait, or choose a new output_dir.") from error
        except OSError as error:
            raise UserError(f"{self.root}: cannot be written ({error.strerror}). Choose another output_dir.") from error
        if record := self._earlier_run():
            self._refuse(record, _changed_data(record, cache))
            if record["status"] == "finished":
                return record
        else:
            (self.root / RUN_ID_FILE).unlink(missing_ok=True)
            record = {"format_version": FORMAT_VERSION, "version": __version__, "status": "running"}
            record |= _describe_data(cache) | {"settings": self.settings}
            write_json(self.root / RECORD, record)
        for folder in (".", "configs", "docs", "models"):
            remove_scratch(self.root / folder)
        network: Any = self.parser.ref_resolver.get_item("network_def", resolve=True)
        classes = cache.datalist.classes
        write_bundle(self.root, config=self.config, network=network.get_config(), view=cache.view, classes=classes)
        return record

    @contextmanager
    def _recording_status(
        self, record: dict[str, Any], trainer: SemiSupervisedTrainer, tracker: Tracker | None
    ) -> Iterator[None]:
        if rank():
            yield
            return
        try:
            write_json(self.root / RECORD, record | {"status": "running"})
            yield
            if not (self.root / WEIGHTS).exists():
                raise UserError(f"{self.root}: a handler ended training before the first epoch, so there is no model.")
            best = {"best_epoch": trainer.state.best_metric_epoch, "best_val_dice": trainer.state.best_metric}
            write_json(self.root / RECORD, record | {"status": "finished"} | best)
        except BaseException as error:
            stopped = isinstance(error, Interrupted | KeyboardInterrupt)
            with suppress(UserError):  # on a full disk this fails too, and must not hide the cause
                write_json(self.root / RECORD, record | {"status": "stopped" if stopped else "failed"})
            if tracker:
                tracker.abort("KILLED" if stopped else "FAILED")
            raise

    def _close(self, trainer: SemiSupervisedTrainer, tracker: Tracker | None) -> None:
        dice, epoch = trainer.state.best_metric, trainer.state.best_metric_epoch
        print(f"Saved {self.root}: validation Dice {dice:.3f} at epoch {epoch}.", file=sys.stderr)
        self.checkpoint.previous.unlink(missing_ok=True)
        if tracker and not tracker.finish():
            print("Warning: MLflow lacks the end of this run. Run the same command again to send it.", file=sys.stderr)
            return
        self.checkpoint.path.unlink(missing_ok=True)
        if tracker and tracker.store.folder:
            print(f"See it with: mlflow ui --backend-store-uri {shlex.quote(tracker.store.uri)}", file=sys.stderr)


def _describe_data(cache: SliceCache) -> dict[str, Any]:
    """Digests alone: a path or a subject could identify a patient, and the folder is meant to be shared."""
    classes = json.dumps([cache.datalist.classes.names, cache.datalist.classes.values])
    scans = {name: [scan.fingerprint[:12] for scan in scans] for name, scans in cache.sections.items()}
    return {"data": cache.fingerprints | {"classes": classes}, "scans": scans}


def _changed_data(record: dict[str, Any], cache: SliceCache) -> list[str]:
    now = _describe_data(cache)
    if record["data"].get("classes") != now["data"]["classes"]:
        return ["the data list's classes have changed"]
    changes = []
    for name, scans in cache.sections.items():
        if record["data"].get(name) == now["data"][name]:
            continue
        old, new = record.get("scans", {}).get(name, []), now["scans"][name]
        if unknown := set(new) - set(old):
            paths = [scan.entry.image for scan, digest in zip(scans, new, strict=True) if digest in unknown]
            changes += [f"{path} in {name} is new, or its voxels, label, spacing or domain changed" for path in paths]
        elif len(old) != len(new):
            changes.append(f"the number of scans in {name} was {len(old)} and is now {len(new)}")
        else:
            changes.append(f"the order of the scans in {name} has changed")
    return changes


def _listed(changes: list[str]) -> str:
    rest = len(changes) - LISTED_CHANGES
    return "; ".join(changes[:LISTED_CHANGES]) + (f"; and {rest} more" if rest > 0 else "")
