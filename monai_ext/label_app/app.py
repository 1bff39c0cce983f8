"""The tasks, put together as a MONAI Label app."""

import hashlib
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.random import Random

from monai_ext import __version__
from monai_ext.given_spacing import GivenSpacing
from monai_ext.label_app.compat import OneAtATime
from monai_ext.label_app.infer import Segment
from monai_ext.label_app.labels import ORIGINAL, UNGRADED
from monai_ext.label_app.least_sure import LeastSure
from monai_ext.label_app.served_model import ServedModel
from monai_ext.label_app.studies import ScanSessions, Studies
from monai_ext.label_app.train import Adapt

MODEL = "segclr_oct"


class FluidApp(MONAILabelApp):
    """One model, one trainer and two strategies over a studies folder.

    Args:
        scratch: a folder for masks on their way to a client, and for lent scans.
        spacing: for scans that state none.
        subject_pattern: see `Studies`.
    """

    def __init__(
        self,
        served: ServedModel,
        studies: Path,
        scratch: Path,
        spacing: GivenSpacing | None = None,
        subject_pattern: str | None = None,
    ) -> None:
        self.served, self.scratch, self.spacing = served, scratch, spacing
        self.classes = served.predictor.model.classes
        self.trainer, self.segment = Adapt(served), Segment(served, scratch, spacing)
        self._subject_pattern = subject_pattern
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
        studies = Studies(
            Path(self.studies),
            self.classes,
            self.scratch / "scans",
            rounds=self.served.folder,
            spacing=self.spacing,
            subject_pattern=self._subject_pattern,
        )
        return OneAtATime(studies)

    def init_infers(self) -> dict[str, Any]:
        return {MODEL: self.segment}

    def init_trainers(self) -> dict[str, Any]:
        return {MODEL: self.trainer}

    def init_strategies(self) -> dict[str, Any]:
        return {"least_sure": LeastSure(self.served), "random": Random()}

    def _load_sessions(self, load: bool = False) -> Any:
        return OneAtATime(ScanSessions(self.scratch / "sessions", self.spacing))

    def info(self) -> dict[str, Any]:
        predictor = self.served.predictor
        return super().info() | {
            "served": {
                "run": str(predictor.model.root),
                "model_id": predictor.id,
                "trained_on": predictor.model.card["trained_on"],
            }
        }

    def next_sample(self, request: dict[str, Any]) -> dict[str, Any]:
        if sample := super().next_sample(request):
            self.datastore().hand_out(sample["id"], request.get("client_id"))
            # Without it, 3D Slicer opens any file of that name that it has downloaded before.
            with Path(sample["path"]).open("rb") as file:
                sample["checksum"] = f"SHA256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        return sample

    def infer(self, request: dict[str, Any], datastore: Any = None) -> dict[str, Any]:
        # The routes refuse an absolute path from a client, so this one is MONAI Label's own copy of an upload.
        if Path(request["image"]).is_absolute():
            scan = {"name": "the uploaded scan"}
        else:
            image_id = self.datastore().id_of(request["image"], request.get("client_id"))
            scan = {"image": self.datastore().scan(image_id), "name": image_id}
        mask, answer = self.segment(request | scan)
        return {"label": mask, "tag": ORIGINAL, "file": mask, "params": answer}
