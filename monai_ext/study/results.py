"""Scoring a finished run once, and reading that result back."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_ext import __version__
from monai_ext.api.predictor import Predictor
from monai_ext.bundle import launch
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.runs.model import Model, read_json
from monai_ext.runs.record import is_finished
from monai_ext.study.data import StudyData
from monai_ext.study.folder import StudyFolder
from monai_ext.study.minutes import training_minutes
from monai_ext.study.plan import Run
from monai_ext.study.samples import Sample, apply_model, choose_samples

RESULT, SAMPLES = "result.json", "samples.json"


@dataclass(frozen=True)
class Result:
    """A run with the `summary.json` of its evaluation, which lies in `path`."""

    run: Run
    path: Path
    summary: dict[str, Any]
    minutes: float | None

    def samples(self) -> dict[str, Any]:
        """What `apply_model` returned. Only a run on all labels has it."""
        return read_json(self.path / SAMPLES)


def read_result(folder: StudyFolder, run: Run, data: StudyData) -> Result | None:
    """None unless the run has finished, and these very weights were scored on these very scans."""
    path = folder.result_path(run, data.section)
    with suppress(UserError):
        stored = read_json(path / RESULT)
        if is_finished(folder.run_path(run)) and stored["key"] == _key(folder.run_path(run), data):
            return Result(run, path, stored["summary"], stored["minutes"])
    return None


class Scorer:
    """Evaluates runs. The B-scans for pictures are read once for all of them.

    Args:
        trust: the networks that may be built although they are neither this package's nor MONAI's.
    """

    def __init__(self, folder: StudyFolder, settings: Mapping[str, Any], trust: list[str]) -> None:
        self.folder, self.trust = folder, trust
        self.hardware = {key: settings[key] for key in ("device", "precision") if key in settings}
        self._samples: dict[str, list[Sample]] = {}

    def score(self, run: Run, data: StudyData) -> None:
        model, path = self.folder.run_path(run), self.folder.result_path(run, data.section)
        (path / RESULT).unlink(missing_ok=True)
        # Runs differ in what they have seen, and are compared on the same scans.
        settings = {"section": data.section, "seen_apart": False, "trust": self.trust, **self.hardware}
        launch.evaluate(data.path, model, path, **settings)
        summary = read_json(path / "summary.json")
        if data.section == "test" and summary["seen"]:
            raise UserError(f"It has trained on the test scans {', '.join(summary['seen'])}. Take them out of test.")
        if run.share == 1:
            if data.scored_digest not in self._samples:
                self._samples = {data.scored_digest: list(choose_samples(data))}
            samples = apply_model(
                Predictor(model, trust=self.trust, **self.hardware), self._samples[data.scored_digest]
            )
            write_text(path / SAMPLES, json.dumps(samples))
        result = {
            "key": _key(model, data),
            "summary": summary,
            "minutes": training_minutes(model / "history.csv"),
        }
        write_text(path / RESULT, json.dumps(result))


def _key(model: Path, data: StudyData) -> list[str]:
    """A release may segment or score differently, and a study must not compare across that."""
    return [Model(model).id, data.scored_digest, __version__]
