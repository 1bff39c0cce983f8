"""The folder of a study, which several calls share and in which runs stay comparable."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from monai_ext.errors import UserError, raise_all
from monai_ext.files import write_text
from monai_ext.runs.changes import changed_settings, listed
from monai_ext.runs.migration import other_release
from monai_ext.runs.model import RECORD, WEIGHTS, read_json
from monai_ext.study.data import StudyData
from monai_ext.study.plan import Run

STUDY = "study.json"
# It lies in the run folder, so that deleting that folder is all it takes to drop a run.
RUN_RECORD = ".study.json"


class StudyFolder:
    """`runs/<name>` is a run folder. Its scores and pictures, which show scans, are in `results/<name>/<section>`."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.lock = FileLock(self.root / ".study.lock")

    def run_path(self, run: Run) -> Path:
        return self.root / "runs" / run.name

    def result_path(self, run: Run, section: str) -> Path:
        return self.root / "results" / run.name / section

    def runs(self) -> list[Run]:
        """Every run that any call has begun."""
        return [Run(**read_json(path)) for path in sorted(self.root.glob(f"runs/*/{RUN_RECORD}"))]

    def run_of_other_release(self, recipe: str) -> Path | None:
        """The folder of a run of this recipe that another release began, if there is one."""
        paths = (self.run_path(run) for run in self.runs() if run.recipe == recipe)
        return next((path for path in paths if other_release(path)), None)

    def left_out(self) -> dict[str, str]:
        """The recipes that the data could not support, with the reasons."""
        return read_json(self.root / STUDY)["left_out"] if (self.root / STUDY).exists() else {}

    def open(self, runs: Sequence[Run], left_out: Mapping[str, str], data: StudyData) -> None:
        """Begin a study or join the one that is here, unless `runs` would not be comparable with its own."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self.lock.acquire()
        except OSError as error:
            raise UserError(f"{self.root}: cannot be written ({error.strerror}). Choose another output_dir.") from error
        try:
            if not (self.root / STUDY).exists() and any(self.root.glob("[!.]*")):
                raise UserError(f"{self.root}: holds other files. Choose a new or empty output_dir.")
            self._refuse_differences(runs, data)
            supported = {run.recipe for run in runs}
            earlier = {name: reason for name, reason in self.left_out().items() if name not in supported}
            write_text(self.root / STUDY, json.dumps({"left_out": earlier | dict(left_out)}, indent=2) + "\n")
        finally:
            self.lock.release()

    @contextmanager
    def claim(self, run: Run, data: StudyData) -> Iterator[bool]:
        """Yield whether this process may work on `run`; it may not while another does."""
        lock = FileLock(self.root / "results" / run.name / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            yield False
            return
        try:
            with self.lock:
                self._refuse_differences([run], data)
                self.record(run)
            yield True
        finally:
            lock.release()

    def record(self, run: Run) -> None:
        write_text(self.run_path(run) / RUN_RECORD, json.dumps(asdict(run), indent=2) + "\n")

    def _refuse_differences(self, runs: Sequence[Run], data: StudyData) -> None:
        overrides, settings = runs[0].overrides, {run.recipe: run.settings for run in runs}
        # The recipe of a run of another release is that run's own.
        kept = {old.recipe for old in self.runs() if other_release(self.run_path(old))}
        stale: dict[str, list[str]] = {}
        for old in self.runs():
            if old.failure and not (self.run_path(old) / WEIGHTS).exists():
                continue
            if changed := [name for name, digest in old.data.items() if data.digests[name] != digest]:
                change = f"the data list's {' and '.join(changed)} differed"
            else:
                change = listed(changed_settings(old.overrides, overrides))
                if old.recipe not in kept:
                    change = change or listed(changed_settings(old.settings, settings.get(old.recipe, old.settings)))
            if change:
                stale.setdefault(change, []).append(old.name)
        for path in self.root.glob(f"runs/*/{RECORD}"):
            if not path.with_name(RUN_RECORD).exists():
                stale.setdefault("no study recorded the data and settings", []).append(path.parent.name)
        raise_all(
            [
                f"{self.root / 'runs'}: when {', '.join(names)} trained, {change}. "
                "Undo the change, delete those runs, or choose a new output_dir."
                for change, names in stale.items()
            ]
        )
