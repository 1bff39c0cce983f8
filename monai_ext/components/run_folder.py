"""Training into a run folder, from its claim to the last word on the result."""

import os
import shlex
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from monai.bundle import ConfigWorkflow

from monai_ext.bundle.workflow import merged_config
from monai_ext.components.start import Start
from monai_ext.config_text import flatten
from monai_ext.data.cache import SliceCache
from monai_ext.engines import BandValidator, SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.handlers import Checkpoint, Tracker
from monai_ext.ranks import from_first_rank, rank, world_size
from monai_ext.runs.changes import changed_data, changed_settings, listed
from monai_ext.runs.files import write_bundle
from monai_ext.runs.model import WEIGHTS
from monai_ext.runs.record import CHECKPOINT, Record, claim, earlier_run, identity, learned_settings, set_status
from monai_ext.runs.seen import voxel_digests
from monai_ext.runs.storage import load_tensors
from monai_ext.tracking.run import RUN_ID_FILE

TRIAL_STEPS = 50
"""A run of fewer steps only tries the settings out. It is told what it is blind to, but does not fail for it."""


class RunFolder:
    """Trains into `path`, or continues the run that is there.

    Args:
        workflow: the one that trains, whose settings are recorded.
        allow_blind: a model that does not find one of its labelled classes ends with a warning, not with an error.
    """

    def __init__(
        self, *, workflow: ConfigWorkflow | None, path: str | Path, start: Start, allow_blind: bool = False
    ) -> None:
        if workflow is None:
            raise UserError("Train through `python -m monai.bundle run` or a ConfigWorkflow, which knows the settings.")
        if int(os.environ.get("WORLD_SIZE", 1)) > world_size() and "TORCHELASTIC_RUN_ID" in os.environ:
            raise UserError("Under torchrun, add multi_gpu_train.json to the config files, so that the ranks connect.")
        self.root = Path(path)
        self.start = start
        self.allow_blind = allow_blind
        self.parser = workflow.parser
        self.config = merged_config(workflow)
        self.checkpoint = Checkpoint(self.root / CHECKPOINT)
        self.settings = learned_settings(self.config, start.model.id if start.model else None, world_size())

    def check(self) -> None:
        """Refuse a folder that this run must not write to, before any scan is read."""
        from_first_rank(lambda: earlier_run(self.root, self.settings))

    def train(
        self, trainer: SemiSupervisedTrainer, validator: BandValidator, cache: SliceCache, tracker: Tracker | None
    ) -> None:
        """Only the first rank reads and writes the folder, so the others need not see it."""
        self.trainer, self.validator, self.cache = trainer, validator, cache
        self.tracker = None if rank() else tracker
        with ExitStack() as held:
            record = from_first_rank(lambda: self._begin(held))
            if changes := changed_settings(record["settings"], self.settings) + changed_data(record, cache):
                raise UserError(f"Rank {rank()} differs from the first: {listed(changes)}. Give all ranks the same.")
            self.checkpoint.attach(trainer, identity(record))
            if record["status"] == "finished":
                self._start_tracking()
            elif rank():
                self._run()
            else:
                record = self._run_recorded(record)
            if not rank():
                self._close(record.get("blind_to", []))

    def _begin(self, held: ExitStack) -> Record:
        record = claim(self.root, self.settings, self.cache, held)
        if record["status"] == "new":
            (self.root / RUN_ID_FILE).unlink(missing_ok=True)
            voxels = voxel_digests(self.cache.sections, self.start.model.record if self.start.model else {})
            record = set_status(self.root, record, "running", voxels=voxels)
        if record["status"] != "finished":
            self._write_bundle()
        return record

    def _write_bundle(self, remark: str = "") -> None:
        network: Any = self.parser.ref_resolver.get_item("network_def", resolve=True)
        counts = len(self.cache.training), len(self.cache.unlabeled)
        write_bundle(
            self.root,
            config=self.config | {"init_from": None},
            network=network.get_config(),
            view=self.cache.view,
            classes=self.start.classes,
            outputs=self.start.outputs,
            trained_on=self.start.trained_on(*counts) + remark,
        )

    def _start_tracking(self) -> None:
        if self.tracker:
            # The paths of the scans to adapt to can name patients.
            self.tracker.start(self.trainer, flatten(self.config) | self.settings | {"inputs": None})

    def _run(self) -> None:
        with self.checkpoint.catching_signals():
            self._start_tracking()
            self.trainer.run()

    def _run_recorded(self, record: Record) -> Record:
        """Train, and keep the record's status true however that ends."""
        state = self.trainer.state
        if state.iteration:
            print(f"Continuing {self.root} from step {state.iteration}.", file=sys.stderr)
        try:
            set_status(self.root, record, "running")
            self._run()
            if not (self.root / WEIGHTS).exists():
                raise UserError(f"{self.root}: a handler ended training before the first epoch, so there is no model.")
            if blind := self._blind_classes():
                self._write_bundle(f" It did not learn to find {', '.join(blind)}.")
            best = {"best_epoch": state.best_metric_epoch, "best_val_dice": state.best_metric}
            return set_status(self.root, record, "finished", **best, blind_to=blind)
        except BaseException as error:
            stopped = isinstance(error, Interrupted | KeyboardInterrupt)
            with suppress(UserError):  # on a full disk this fails too, and must not hide the cause
                set_status(self.root, record, "stopped" if stopped else "failed")
            if self.tracker:
                self.tracker.abort("KILLED" if stopped else "FAILED")
            raise

    def _blind_classes(self) -> list[str]:
        weights = load_tensors(self.root / WEIGHTS, "Run the same command again.")
        return [self.start.classes.names[index] for index in self.validator.blind_classes(self.cache.training, weights)]

    def _close(self, blind: list[str]) -> None:
        self.checkpoint.previous.unlink(missing_ok=True)
        if self.tracker and not self.tracker.finish():
            print("Warning: MLflow lacks the end of this run. Run the same command again to send it.", file=sys.stderr)
        else:
            self.checkpoint.path.unlink(missing_ok=True)
        if blind:
            self._report_blindness(blind)
        dice, epoch = self.trainer.state.best_metric, self.trainer.state.best_metric_epoch
        scans = "" if self.cache.validation else " on simulated scans"
        print(f"Saved {self.root}: validation Dice {dice:.3f}{scans} at epoch {epoch}.", file=sys.stderr)
        if self.tracker and self.tracker.store.folder:
            print(f"See it with: mlflow ui --backend-store-uri {shlex.quote(self.tracker.store.uri)}", file=sys.stderr)

    def _report_blindness(self, blind: list[str]) -> None:
        message = (
            f"{self.root}: the model does not find {', '.join(blind)}, even in the scans that it was trained on. "
            "Check those masks, label more of them or raise --epochs, and train again in a new output_dir."
        )
        if self.allow_blind or self.trainer.total_steps < TRIAL_STEPS:
            print(f"Warning: {message}", file=sys.stderr)
            return
        if self.tracker:
            self.tracker.abort("FAILED")
        raise UserError(message)
