"""The life of a run folder: claimed by one process, continued only unchanged, never overwritten."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from monai_ext import __version__
from monai_ext.bundle.model import FORMAT_VERSION, RECORD, WEIGHTS, read_record
from monai_ext.bundle.run_files import LOCAL, write_bundle, write_json
from monai_ext.bundle.text import flatten
from monai_ext.bundle.workflow import running_workflow
from monai_ext.data.cache import SliceCache
from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.handlers import Checkpoint, Tracker
from monai_ext.handlers.tracking import RUN_ID_FILE
from monai_ext.ranks import rank, wait_for_all, world_size

CHECKPOINT = "models/checkpoint.pt"


def is_finished(root: Path) -> bool:
    """Whether a run has its final weights. Its checkpoint goes last, once MLflow has them too."""
    return read_record(root).get("status") == "finished"


class RunFolder:
    """Trains into `path`, or continues the run that is there. It must be built by the workflow that trains."""

    def __init__(self, path: str | Path) -> None:
        workflow = running_workflow()
        if workflow is None:
            raise UserError("Train through `python -m monai.bundle run` or a ConfigWorkflow, which knows the settings.")
        self.root = Path(path)
        self.parser = workflow.parser
        self.config = {key: value for key, value in self.parser.get().items() if key != "_meta_"}
        self.checkpoint = Checkpoint(self.root / CHECKPOINT)
        learned = flatten({key: value for key, value in self.config.items() if key not in LOCAL})
        self.settings = json.loads(json.dumps(learned, default=str)) | {"processes": world_size()}

    def check(self) -> dict[str, Any]:
        """Refuse a folder that this run must not write to, and return the record of the run to continue, if any."""
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root}: is a file. Choose a folder as output_dir.")
        record = read_record(self.root)
        if not record and any(not path.name.startswith(".") for path in self.root.glob("*")):
            raise UserError(f"{self.root}: holds other files. Choose a new or empty output_dir.")
        if not self.checkpoint.path.exists():
            if is_finished(self.root):
                raise UserError(
                    f"{self.root}: holds a finished run, which is never overwritten. Choose a new output_dir."
                )
            if record.get("status") == "failed" and not (self.root / WEIGHTS).exists():
                return {}
        if record:
            self._refuse_changes(record["settings"], self.settings, "{key} was {old!r} and is now {new!r}")
        return record

    def train(self, trainer: SemiSupervisedTrainer, cache: SliceCache, tracker: Tracker | None) -> None:
        with self._claimed():
            record = {} if rank() else self._begin(cache)
            wait_for_all()
            self.checkpoint.attach(trainer)
            if rank():
                with self.checkpoint.catching_signals():
                    return trainer.run()
            if trainer.state.iteration:
                print(f"Continuing {self.root} from step {trainer.state.iteration}.", file=sys.stderr)
            if tracker:
                tracker.start(trainer, flatten(self.config))
            with self._recording_failure(record, tracker), self.checkpoint.catching_signals():
                trainer.run()
            return self._finish(record, trainer, tracker)

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        lock = FileLock(self.root / ".lock", blocking=False)
        try:
            if not rank():
                lock.acquire()
        except Timeout as error:
            raise UserError(f"{self.root}: another run is writing to it. Wait, or choose a new output_dir.") from error
        except OSError as error:
            raise UserError(f"{self.root}: cannot be written ({error.strerror}). Choose another output_dir.") from error
        try:
            yield
        finally:
            lock.release()

    def _begin(self, cache: SliceCache) -> dict[str, Any]:
        data = cache.fingerprints | {
            "classes": json.dumps([cache.datalist.classes.names, cache.datalist.classes.values])
        }
        if earlier := self.check():
            self._refuse_changes(earlier["data"], data, "the data list's {key} have changed")
        else:
            (self.root / RUN_ID_FILE).unlink(missing_ok=True)
        for leftover in self.root.rglob(".partial-*"):
            leftover.unlink()
        record = {"format_version": FORMAT_VERSION, "version": __version__, "status": "running"}
        record |= {"data": data, "settings": self.settings}
        write_json(self.root / RECORD, record)
        network: Any = self.parser.ref_resolver.get_item("network_def", resolve=True)
        classes = cache.datalist.classes
        write_bundle(self.root, config=self.config, network=network.get_config(), view=cache.view, classes=classes)
        return record

    def _refuse_changes(self, old: dict[str, Any], new: dict[str, Any], wording: str) -> None:
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        if changes := [wording.format(key=key, old=old.get(key), new=new.get(key)) for key in changed]:
            listed = "; ".join(changes[:5]) + (f"; and {len(changes) - 5} more" if changes[5:] else "")
            raise UserError(
                f"{self.root}: holds an unfinished run, but {listed}. Undo that, or choose a new output_dir."
            )

    @contextmanager
    def _recording_failure(self, record: dict[str, Any], tracker: Tracker | None) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            stopped = isinstance(error, Interrupted | KeyboardInterrupt)
            if tracker:
                tracker.abort("KILLED" if stopped else "FAILED")
            write_json(self.root / RECORD, record | {"status": "stopped" if stopped else "failed"})
            raise

    def _finish(self, record: dict[str, Any], trainer: SemiSupervisedTrainer, tracker: Tracker | None) -> None:
        best = {"best_epoch": trainer.state.best_metric_epoch, "best_val_dice": trainer.state.best_metric}
        write_json(self.root / RECORD, record | {"status": "finished"} | best)
        print(
            f"Saved {self.root}: validation Dice {best['best_val_dice']:.3f} at epoch {best['best_epoch']}.",
            file=sys.stderr,
        )
        if tracker and not tracker.finish():
            print("Warning: MLflow lacks the end of this run. Run the same command again to send it.", file=sys.stderr)
            return
        self.checkpoint.path.unlink()
        if tracker and tracker.store.folder:
            print(f"See it with: mlflow ui --backend-store-uri {shlex.quote(tracker.store.uri)}", file=sys.stderr)
