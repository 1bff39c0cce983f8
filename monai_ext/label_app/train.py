"""Training on the studies folder, one round at a time."""

import sys
import threading
from itertools import count
from typing import Any

from fastapi import HTTPException
from monailabel.interfaces.tasks.train import TrainTask

from monai_ext.data.subjects import describe_subjects
from monai_ext.label_app.fields import TrainFields
from monai_ext.label_app.rounds import Round
from monai_ext.label_app.served_model import ServedModel
from monai_ext.label_app.split import split_studies
from monai_ext.label_app.studies import Studies
from monai_ext.locations import CONFIGS
from monai_ext.runs.model import read_json


class Adapt(TrainTask):
    """Starts a `Round` with the submitted labels as source and the unlabelled scans as target."""

    def __init__(self, served: ServedModel) -> None:
        super().__init__("Adapt the served model to the submitted labels and the unlabelled scans")
        self.served = served
        self.rounds: list[Round] = []
        self._starting = threading.Lock()

    def config(self) -> dict[str, Any]:
        """The settings that 3D Slicer offers, with their defaults."""
        trained = read_json(CONFIGS / "train.json") | self.served.inherited_settings()
        defaults = TrainFields().model_dump(exclude={"client_id"})
        return {name: trained[name] if value is None else value for name, value in defaults.items()}

    def stats(self) -> dict[str, Any]:
        return self.rounds[-1].progress() if self.rounds else {}

    def running(self) -> Round | None:
        return next((last for last in self.rounds[-1:] if last.status == "RUNNING"), None)

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Any]:
        fields = TrainFields.model_validate({name: value for name, value in request.items() if name != "model"})
        with self._starting:
            if self.running():
                raise HTTPException(429, "Training is running already. Wait for it, or stop it.")
            folder = self.served.folder
            datalist = split_studies(*datastore.contents(), folder / "split.json")
            print(describe_subjects(datalist.training + datalist.validation, datalist.path), file=sys.stderr)
            names = (f"round_{number:03}" for number in count(1))
            name = next(name for name in names if not any(folder.glob(f"{name}*")))
            self.rounds.append(Round(self.served, folder / name, datalist, fields))
            return self.rounds[-1].as_task()

    def stop(self) -> dict[str, Any] | None:
        with self._starting:
            if not (current := self.running()):
                return None
            current.stop()
            return current.as_task()
