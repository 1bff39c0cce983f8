"""Which model is served, and the one thread that runs it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from monai_ext.api.predictor import Predictor
from monai_ext.locations import BUNDLE, DEFAULT_RECIPE
from monai_ext.runs.files import write_json
from monai_ext.runs.model import Model, read_json
from monai_ext.setting_kinds import KINDS

INHERITED = ("epoch_length", "learning_rate", "batch_size", "target_batch_size", "view_size", "dropout")
Result = TypeVar("Result")


class ServedModel:
    """The model that the server was started with, or the last round that improved on it.

    `served.json` in `folder` maps the id of a starting model to that round, so a restart loses nothing.

    Args:
        trust: see `Predictor`.
        recipe: that of the rounds.
    """

    def __init__(
        self,
        model: Path | None,
        folder: Path,
        *,
        device: str = "auto",
        precision: str = "auto",
        trust: Sequence[str] = (),
        recipe: str = DEFAULT_RECIPE,
    ) -> None:
        self.folder, self.device, self.precision = folder, device, precision
        self.trust, self.recipe = trust, recipe
        self._record = folder / "served.json"
        self._start = Model(model).id
        self._rounds = read_json(self._record) if self._record.exists() else {}
        self.predictor = self.load(folder / self._rounds[self._start] if self._start in self._rounds else model)
        self._thread = ThreadPoolExecutor(1)

    @property
    def is_starter(self) -> bool:
        return self.predictor.model.root == BUNDLE

    @property
    def name(self) -> str:
        return "the starter model" if self.is_starter else str(self.predictor.model.root)

    def inherited_settings(self) -> dict[str, Any]:
        """What a round takes over from the served run. Only numbers are read: its configs are code, and never run."""
        model = self.predictor.model
        stored = model.record.get("settings", {})
        settings = {name: stored[name] for name in INHERITED if KINDS[name].fits(stored.get(name))}
        return settings | {"pixel_mm": list(model.view.pixel_mm), "plain_view": model.view.plain}

    def load(self, run: Path | None) -> Predictor:
        return Predictor(run and run.absolute(), device=self.device, precision=self.precision, trust=self.trust)

    def promote(self, predictor: Predictor) -> None:
        """Serve a round from the next request on. A request under way keeps the predictor that it took."""
        self._rounds[self._start] = predictor.model.root.name
        write_json(self._record, self._rounds)
        self.predictor = predictor

    def in_turn(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Do the work on one scan after that of earlier callers, so that memory does not grow with their number."""
        return self._thread.submit(work, *arguments).result()
