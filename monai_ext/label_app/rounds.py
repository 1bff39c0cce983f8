"""One round of training: a `segclr-oct train` process, and then the comparison with the served model."""

import csv
import logging
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.api.predictor import Predictor
from monai_ext.data.cases import read_classes
from monai_ext.data.entries import DataList, Entry
from monai_ext.errors import UserError
from monai_ext.io import scan_stem
from monai_ext.label_app.fields import TrainFields
from monai_ext.label_app.served_model import ServedModel
from monai_ext.metrics.overlap import Overlap, count_overlap, graded_bscans
from monai_ext.runs.files import write_json
from monai_ext.tracking.run import TrackedRun
from monai_ext.tracking.store import Store

EXPERIMENT = "segclr-oct"
STOP_SECONDS = 60
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


class Round:
    """Trains into the run folder `run`. Beside it lie its data list (`.datalist.json`) and its outcome (`.json`).

    `status` is RUNNING, then DONE, STOPPED or ERROR, as in MONAI Label.
    """

    def __init__(self, served: ServedModel, run: Path, datalist: DataList, fields: TrainFields) -> None:
        self.served, self.run, self.datalist, self.fields = served, run, datalist, fields
        self.status = "RUNNING"
        self.result: dict[str, Any] = {}
        self._details = deque([f"Training {run.name} from {served.name}."], maxlen=20)
        self._stopping = False
        self._started = time.time()
        self._ended: float | None = None
        datalist.save(run.with_suffix(".datalist.json"))
        # In a session of its own, Ctrl-C reaches it once, through `stop`.
        self._process = subprocess.Popen(
            self._command(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", start_new_session=True
        )
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    def stop(self) -> None:
        """Ask the process to save and end its MLflow run, and wait for that."""
        self._stopping = True
        self._process.terminate()
        self._thread.join(STOP_SECONDS)
        self._process.kill()
        self._thread.join()

    def as_task(self) -> dict[str, Any]:
        """The round as MONAI Label describes a task."""
        return {
            "id": self.run.name,
            "status": self.status,
            "request": self.fields.model_dump(exclude_none=True),
            "start_ts": time.strftime(TIME_FORMAT, time.localtime(self._started)),
            "end_ts": self._ended and time.strftime(TIME_FORMAT, time.localtime(self._ended)),
            "details": list(self._details),
            "result": self.result,
        }

    def progress(self) -> dict[str, Any]:
        """The figures behind 3D Slicer's progress and accuracy bars."""
        scores = []
        with suppress(FileNotFoundError), (self.run / "history.csv").open(encoding="utf-8-sig") as file:
            scores = [float(row["val_dice"]) for row in csv.DictReader(file) if row.get("val_dice")]
        figures = {"epoch": len(scores), "total_epochs": self.fields.max_epochs, "best_metric": max(scores, default=0)}
        return figures | ({"total_time": self._ended - self._started} if self._ended else {})

    def _command(self) -> list[str]:
        options = self.served.inherited_settings()
        options |= self.fields.model_dump(include={"epoch_length", "learning_rate"}, exclude_none=True)
        options |= {
            "recipe": self.served.recipe,
            "init_from": None if self.served.is_starter else self.served.predictor.model.root,
            "datalist": self.run.with_suffix(".datalist.json"),
            "output_dir": self.run,
            "epochs": self.fields.max_epochs,
            "mlflow_experiment": EXPERIMENT,
            "device": self.served.device,
            "precision": self.served.precision,
            "allow_blind": True,  # the comparison with the served model judges the round
            "cache::skip_unreadable": True,  # nobody chose the unlabelled scans, so a bad one only gets a note
            # A run's own config as the recipe would bring these along, but they describe its data.
            "use_unlabeled": "auto",
            "use_target_labels": False,
            "label_share": 1.0,
        }
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        return [sys.executable, "-P", "-m", "monai_ext.cli", "train", *flags]

    def _follow(self) -> None:
        status = "ERROR"
        try:
            with self._process:
                for line in filter(str.strip, self._process.stdout or ()):
                    self._say(line.rstrip())
            if self._process.returncode < 0:
                self._end_tracking()
            if self._process.returncode == 0 and self._judge():
                status = "DONE"
            elif self._stopping:
                status = "STOPPED"
                self._say("Stopped. The served model is unchanged, and the next round starts from it.")
            elif self._process.returncode < 0:
                self._say(f"error: training was ended by signal {-self._process.returncode}. Check the free memory.")
        except UserError as error:
            self._say(f"error: {error}")
        finally:
            self._ended = time.time()
            try:
                write_json(self.run.with_suffix(".json"), self.as_task() | {"status": status})
            except UserError as error:
                logging.getLogger(__name__).warning("%s", error)
            self.status = status

    def _end_tracking(self) -> None:
        """A process that a signal ended outright has left its MLflow run open."""
        with suppress(Exception):  # the store is away
            if run := TrackedRun.find(Store(self.run.parent), EXPERIMENT, self.run):
                run.end("KILLED")

    def _judge(self) -> bool:
        """Serve the new model if it is no worse. Returns False if the round was stopped first."""
        models = self.served.predictor, self.served.load(self.run)
        counts = []
        for entry in self.datalist.validation:
            counts.append(self.served.in_turn(self._count, entry, models))
            if self._stopping:
                return False
        old, new = (mean_dice(Overlap(*total)) for total in np.sum(counts, axis=0))
        if promoted := new >= old:
            self.served.promote(models[1])
        scans = [entry.label and scan_stem(entry.label) for entry in self.datalist.validation]
        self.result = {"promoted": promoted, "dice_before": old, "dice_after": new, "validation": scans}
        self._say(f"Validation Dice was {old:.3f} and is {new:.3f}. Serving {self.served.name}.")
        return True

    def _count(self, entry: Entry, models: tuple[Predictor, Predictor]) -> np.ndarray:
        """(model, TP FP FN, class). The label is read once, so a submission meanwhile cannot favour either."""
        assert entry.label
        volume = models[0].read(entry.image, entry.spacing)
        label = read_classes(entry.label, volume, self.datalist)
        masks = (model.run(volume, graded_bscans(label).tolist()).mask for model in models)
        overlaps = (count_overlap(mask, label, len(self.datalist.classes)).sum(0) for mask in masks)
        return np.array([(overlap.tp, overlap.fp, overlap.fn) for overlap in overlaps])

    def _say(self, line: str) -> None:
        self._details.append(line)
        print(f"{self.run.name}: {line}", file=sys.stderr)


def mean_dice(overlap: Overlap) -> float:
    """Over the classes that the labels hold, so that two models are averaged over the same ones."""
    if not overlap.truth.any():
        raise UserError("The validation labels hold no fluid any more, so the models cannot be compared.")
    return overlap.dice[overlap.truth > 0].mean().item()
