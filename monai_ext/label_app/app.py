"""The tasks, put together as a MONAI Label app."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.random import Random

from monai_ext import __version__
from monai_ext.label_app.compat import OneAtATime
from monai_ext.label_app.infer import Segment
from monai_ext.label_app.least_sure import LeastSure
from monai_ext.label_app.served import Served
from monai_ext.label_app.studies import UNGRADED, ScanSessions, Studies
from monai_ext.label_app.train import Adapt

MODEL = "segclr_oct"


class FluidApp(MONAILabelApp):
    """One model, one trainer and two strategies over a studies folder.

    Args:
        scratch: a folder for masks on their way to a client, and for lent scans.
        spacing: (lateral, axial[, B-scan]) in mm, for scans that state none.
    """

    def __init__(self, served: Served, studies: Path, scratch: Path, spacing: Sequence[float] | None = None) -> None:
        self.served, self.scratch, self.spacing = served, scratch, spacing
        self.classes = served.predictor.model.classes
        self.trainer = Adapt(served)
        super().__init__(
            app_dir=str(served.folder),
            studies=str(studies),
            conf={},
            name="SegCLR-OCT",
            description="Retinal fluid in OCT, across devices. For research; not a medical device.",
            version=__version__,
            labels=[*self.classes.names[1:], UNGRADED],
        )

    def init_datastore(self) -> Any:
        return OneAtATime(Studies(Path(self.studies), self.classes, self.spacing))

    def init_infers(self) -> dict[str, Any]:
        return {MODEL: Segment(self.served, self.scratch, self.spacing)}

    def init_trainers(self) -> dict[str, Any]:
        return {MODEL: self.trainer}

    def init_strategies(self) -> dict[str, Any]:
        return {"least_sure": LeastSure(self.served), "random": Random()}

    def _load_sessions(self, load: bool = False) -> Any:
        return OneAtATime(ScanSessions(self.scratch / "sessions", self.spacing))

    def info(self) -> dict[str, Any]:
        predictor = self.served.predictor
        return super().info() | {"served": {"run": str(predictor.model.root), "model_id": predictor.id}}

    def infer(self, request: dict[str, Any], datastore: Any = None) -> dict[str, Any]:
        # Only MONAI Label's own copy of an upload is absolute here. It would look for an id in the working directory.
        if Path(image := request["image"]).is_absolute():
            return super().infer(request | {"name": "the uploaded scan"})
        scan = self.datastore().scan(image)
        return super().infer(request | {"image": str(scan), "name": scan.name})
