"""Running a study."""

import gc
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from monai_ext.bundle import launch
from monai_ext.config_text import flatten
from monai_ext.errors import Interrupted, UserError, find_user_error, raise_all
from monai_ext.locations import CONFIGS
from monai_ext.runs.migration import other_release
from monai_ext.runs.record import CHECKPOINT, is_finished
from monai_ext.study.data import StudyData
from monai_ext.study.folder import StudyFolder
from monai_ext.study.plan import VARIED, Recipe, Run
from monai_ext.study.recipes import RECIPES, REFERENCE, SEEDS, named_recipes, recipe_name
from monai_ext.study.report import PAGE, StudyReport
from monai_ext.study.results import Scorer, read_result
from monai_ext.study.tracking import StudyTracker


def run_study(
    datalist: Path,
    output_dir: Path,
    *,
    recipes: Sequence[str] = RECIPES,
    seeds: Sequence[int] = SEEDS,
    label_shares: Sequence[float] = (),
    section: str = "test",
    reference: str = REFERENCE,
    **settings: Any,
) -> StudyReport:
    """Train and score what `output_dir` lacks, and report on all runs in it. If a run failed, it raises at the end.

    Args:
        label_shares: the shares of the labelled source subjects to train on, besides all of them.
        reference: the recipe from which differences are taken.
        settings: config ids for every training.
    """
    raise_all(_bad_arguments(seeds, label_shares, settings))
    data = StudyData(Path(settings.pop("dataset_dir", "."), datalist), section)
    folder = StudyFolder(Path(output_dir))
    overlays = named_recipes(recipes)
    configs = {name: _recipe(name, files, settings, folder) for name, files in overlays.items()}
    planned, left_out = [], {}
    for name, recipe in configs.items():
        try:
            planned += recipe.runs(data, sorted(set(seeds)), sorted({1.0, *label_shares}, reverse=True))
        except UserError as error:
            left_out[name] = str(error)
    if not planned:
        raise_all([f"{name} cannot run: {reason}" for name, reason in left_out.items()])
    # A study that is cut short then has every recipe, with fewer seeds.
    planned.sort(key=lambda run: (run.seed, -run.share))

    folder.open(planned, left_out, data)
    for name, reason in left_out.items():
        _say(f"Leaving out {name}: {reason}")
    return _Session(folder, data, configs, overlays, settings, recipe_name(reference)).work(planned)


def _recipe(name: str, files: Sequence[Path], settings: Mapping[str, Any], folder: StudyFolder) -> Recipe:
    """In a study that another release began, a recipe stays what it was then, so that all its seeds are alike."""
    if earlier := folder.run_of_other_release(name):
        _say(f"{name} was begun by another release, so it is the recipe stored in {earlier}.")
        stored, completed = launch.stored_recipe(earlier, files, settings)
        return Recipe(name, stored, completed | {"label_share": 1.0}, overrides=settings)
    return Recipe(name, [CONFIGS / "train.json", *files], settings, overrides=settings)


class _Session:
    """The work of one call."""

    def __init__(
        self,
        folder: StudyFolder,
        data: StudyData,
        recipes: Mapping[str, Recipe],
        overlays: Mapping[str, Sequence[Path]],
        settings: Mapping[str, Any],
        reference: str,
    ) -> None:
        self.folder, self.data, self.recipes, self.reference = folder, data, recipes, reference
        self.overlays, self.settings = overlays, settings
        # The user has named these in this very call, and training builds them anyway.
        values = (item for recipe in recipes.values() for item in flatten(recipe.config).items())
        self.scorer = Scorer(folder, settings, trust=[value for key, value in values if key.endswith("_target_")])
        tracked = [recipe for recipe in recipes.values() if recipe.value("mlflow")]
        self.tracker = StudyTracker(folder, tracked[0]) if tracked else None

    def work(self, planned: Sequence[Run]) -> StudyReport:
        status = "FAILED"
        try:
            names = {run.name for run in planned}
            # Those of earlier calls need scoring again if the section or its scans are others now.
            earlier = [r for r in self.folder.runs() if r.name not in names and is_finished(self.folder.run_path(r))]
            pending = [run for run in earlier if self._needs_scoring(run)]
            pending += [run for run in planned if self._needs_training(run) or self._needs_scoring(run)]
            for number, run in enumerate(pending, start=1):
                if number > 1:
                    self._publish()
                _say(f"\n== {run.name} ({number} of {len(pending)})")
                self._complete(run, may_train=run.name in names)
                gc.collect()  # engines and their handlers refer to each other
            report = self._publish()
            print(report)
            _say(f"Open {self.folder.root / PAGE}")
            if failed := [run.name for run in pending if run.name in report.failed]:
                raise UserError(f"These runs failed: {', '.join(failed)}. The same command tries them again.")
            status = "FINISHED"
            return report
        except (Interrupted, KeyboardInterrupt):
            status = "KILLED"
            raise
        finally:
            if self.tracker:
                self.tracker.end(status)

    def _needs_training(self, run: Run) -> bool:
        # A finished run keeps its checkpoint until MLflow has its end.
        return not is_finished(self.folder.run_path(run)) or (self.folder.run_path(run) / CHECKPOINT).exists()

    def _needs_scoring(self, run: Run) -> bool:
        return read_result(self.folder, run, self.data) is None

    def _complete(self, run: Run, *, may_train: bool) -> None:
        # Hours may have passed, and the training will read the list as it is now.
        self.data = StudyData(self.data.path, self.data.section)
        if changed := [name for name, digest in run.data.items() if self.data.digests[name] != digest]:
            raise UserError(f"{self.data.path}: its {' and '.join(changed)} changed during the study. Undo that.")
        with self.folder.claim(replace(run, failure=None), self.data) as ours, redirect_stdout(sys.stderr):
            if not ours:
                _say("Another call is working on this run, and will add it to the page.")
                return
            try:
                if may_train and self._needs_training(run):
                    self._train(run)
                if self._needs_scoring(run):
                    self.scorer.score(run, self.data)
            except Interrupted:
                raise
            except Exception as error:
                self.folder.record(replace(run, failure=_cause(error)))
                _say(f"{run.name} failed: {_cause(error)}")

    def _train(self, run: Run) -> None:
        overlays: Sequence[Path] = ()
        config = deepcopy(self.recipes[run.recipe].config)
        if other_release(self.folder.run_path(run)):  # it goes on with the config that it has stored
            overlays, config = self.overlays[run.recipe], dict(self.settings)
        config |= self.tracker.settings if self.tracker else {}
        config |= {"datalist": self.data.path, "output_dir": self.folder.run_path(run)}
        config |= {"seed": run.seed, "label_share": run.share}
        # A run that is blind to a class is a result like any other here: its Dice says so.
        config["allow_blind"] = True
        launch.train_with(overlays, config)

    def _publish(self) -> StudyReport:
        # Under the lock, the call that writes last is also the one that has read last.
        with self.folder.lock:
            report = StudyReport(self.folder, self.data, self.reference)
            files = report.write()
            if self.tracker:
                self.tracker.send(report, files)
        return report


def _bad_arguments(seeds: Sequence[int], shares: Sequence[float], settings: Mapping[str, Any]) -> list[str]:
    problems = [f"A study sets {key} itself. Use --{key}s." for key in (*VARIED, "recipe") if key in settings]
    if not seeds or not all(0 <= seed < 2**32 for seed in seeds):
        problems.append("--seeds takes whole numbers from 0, such as 0,1,2.")
    if not all(0 < share <= 1 for share in shares):
        problems.append("--label_shares takes numbers above 0 and at most 1, such as 0.25,0.5.")
    if "RANK" in os.environ:
        problems.append("A study does not run under torchrun. Start one call for each GPU, each with its own --device.")
    return problems


def _cause(error: BaseException) -> str:
    if found := find_user_error(error):
        return str(found)
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {error}"


def _say(message: str) -> None:
    print(message, file=sys.stderr)
