"""From recipes, seeds and label shares to the runs that the data supports."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_ext.bundle import launch
from monai_ext.bundle.workflow import merged_config
from monai_ext.components.training import training_data
from monai_ext.config_text import flatten
from monai_ext.errors import UserError, find_user_error
from monai_ext.setting_kinds import LOCAL
from monai_ext.study.data import StudyData

VARIED = ("seed", "label_share")


@dataclass(frozen=True)
class Run:
    """What a study records of one training.

    Attributes:
        subjects: how many labelled subjects it trains on.
        overrides: the settings that the study passed to every training.
        settings: the merged config by id, without what says where it runs and without `VARIED`.
        data: the `StudyData.digests` of what it reads.
        failure: why its last attempt failed.
    """

    recipe: str
    share: float
    seed: int
    subjects: int
    uses_target_labels: bool
    overrides: dict[str, Any]
    settings: dict[str, Any]
    data: dict[str, str]
    failure: str | None = None

    @property
    def name(self) -> str:
        return self.recipe + (f"-share{self.share}" if self.share < 1 else "") + f"-seed{self.seed}"


class Recipe:
    """A merged and checked training config. It is read once, so an edit during a study cannot split its seeds.

    Args:
        overrides: those of the settings that the study gives to every recipe.
    """

    def __init__(
        self, name: str, files: Sequence[Path], settings: Mapping[str, Any], overrides: Mapping[str, Any]
    ) -> None:
        self.name = name
        workflow = launch.open_workflow(files, settings)
        self.parser = workflow.parser
        self.config = deepcopy(merged_config(workflow))
        self.overrides = _learned(overrides)
        try:
            workflow.initialize()
        except RuntimeError as error:
            raise UserError(f"Recipe {name}: {find_user_error(error) or error}") from error
        if self.value("label_share") != 1:
            raise UserError(f"Recipe {name}: sets label_share, which a study varies. Use --label_shares instead.")

    def value(self, config_id: str) -> Any:
        return self.parser.get_parsed_content(config_id)

    def runs(self, data: StudyData, seeds: Sequence[int], shares: Sequence[float]) -> list[Run]:
        """A run for each seed and share. It raises a `UserError` if the data cannot support the recipe."""
        unlabeled, target_labels = self.value("use_unlabeled"), self.value("use_target_labels")
        read = [
            "classes",
            "training",
            "validation",
            *["unlabeled"] * bool(unlabeled),
            *["target_training"] * target_labels,
        ]
        digests = {name: data.digests[name] for name in read}
        settings = flatten(_learned(self.config))
        runs = []
        # A share of the source labels means nothing to a recipe that reads none of them.
        for share in [1.0] if target_labels else shares:
            used = training_data(
                data.listed, label_share=share, use_unlabeled=unlabeled, use_target_labels=target_labels
            )
            subjects = len({entry.subject for entry in used.training})
            runs += [
                Run(self.name, share, s, subjects, target_labels, self.overrides, settings, digests) for s in seeds
            ]
        return runs


def _learned(config: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in config.items() if key not in (*LOCAL, *VARIED)}
    return dict(json.loads(json.dumps(kept, default=str)))
