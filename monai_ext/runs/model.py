"""A trained model, as a run folder describes it."""

import hashlib
import json
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from monai.utils import ensure_tuple
from torch import nn

from monai_ext.classes import OUTSIDE, Classes
from monai_ext.engines.inferer import Anatomy
from monai_ext.errors import UserError
from monai_ext.locations import BUNDLE
from monai_ext.networks.folding import fold_batch_norm
from monai_ext.networks.unet import current_name
from monai_ext.runs.storage import load_tensors
from monai_ext.runs.trust import build_network
from monai_ext.transforms import RetinaView

FORMAT_VERSION = 2
RECORD, DESCRIPTION, WEIGHTS = "run.json", "configs/model.json", "models/model.pt"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"{path}: is missing or damaged. Copy the run folder again, whole.") from error


def read_record(root: Path) -> dict[str, Any]:
    """A run folder's `run.json`; empty if there is none."""
    record = read_json(root / RECORD) if (root / RECORD).exists() else {}
    if record.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f"{root}: has run folder format {record['format_version']}. Upgrade segclr-oct to open it.")
    return record


class Model:
    """The classes, the view and the network of the bundle in `root`, from its `configs/model.json`.

    That file is plain data, not a config, so a class name in it is never taken for an expression.

    Args:
        root: a run folder, or None for the starter model.
        trust: the `_target_` of its network, if that is neither this package's nor MONAI's.

    Attributes:
        outputs: the names of the network's outputs. The classes come first.
    """

    def __init__(self, root: str | Path | None = None, trust: str | Sequence[str] | None = None) -> None:
        self._trusted = ensure_tuple(trust or ())
        self.root = BUNDLE if root is None else Path(root)
        self.record = read_record(self.root)
        if not (self.root / DESCRIPTION).exists():
            raise UserError(f"{root}: is not a run folder. Give the output_dir of a training run.")
        self.description = read_json(self.root / DESCRIPTION)
        try:
            self.classes = Classes(**self.description["classes"])
            self.outputs = tuple(self.description.get("outputs", self.classes.names))
            self._network = dict(self.description["network"])
            self.view = RetinaView(**self.description["view"])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{self.root / DESCRIPTION}: is damaged. Copy the run folder again, whole.") from error

    @property
    def weights(self) -> Path:
        if not (self.root / WEIGHTS).is_file():
            raise UserError(f"{self.root / WEIGHTS}: there are no weights. Give a trained run folder as --model.")
        return self.root / WEIGHTS

    @cached_property
    def id(self) -> str:
        """A short digest that changes whenever the model's output would."""
        digest = hashlib.sha256(self.weights.read_bytes() + json.dumps(self.description).encode()).hexdigest()[:12]
        return str(self.record.get("earlier_ids", {}).get(digest, digest))  # an upgrade renames the tensors

    @property
    def card(self) -> dict[str, str]:
        """What every report says of the model: its `name`, its `id` and what it was `trained_on`."""
        root = self.root.resolve()
        return {
            "name": "starter model" if root == BUNDLE.resolve() else root.name,
            "id": self.id,
            "trained_on": self.description.get("trained_on") or self._counted_scans(),
        }

    def _counted_scans(self) -> str:
        """Run folder format 1 has no sentence on its training, but a digest of each scan."""
        if not (scans := self.record.get("scans")):
            return "Its training scans are not recorded."
        return f"{len(scans['training'])} labelled and {len(scans['unlabeled'])} unlabelled scans."

    def anatomy(self, device: torch.device | str) -> Anatomy | None:
        """The starter model, if this one cannot find the retina's surfaces itself."""
        if self.outputs[-2:] == OUTSIDE:
            return None
        starter = Model()
        return Anatomy(starter.view, starter.for_inference(starter.network(), device), starter.outputs)

    def network(self) -> nn.Module:
        """The network, untrained."""
        return build_network(self._network, self._trusted, self.root / DESCRIPTION)

    def load_into(self, network: nn.Module, weights: dict[str, torch.Tensor] | None = None) -> nn.Module:
        """Give `network` the trained weights, or these that were made from them: every one."""
        weights = weights or load_tensors(self.weights, "Copy the run folder again, whole.")
        found = {current_name(name): tuple(getattr(tensor, "shape", ())) for name, tensor in weights.items()}
        wanted = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
        if misfits := [name for name in wanted | found if wanted.get(name) != found.get(name)]:
            name = misfits[0]
            raise UserError(
                f"{self.weights}: the weights do not fit the network ({name} is {found.get(name, 'missing')}, not "
                f"{wanted.get(name, 'unused')}). Use the classes, channels and norm of the run that made them."
            )
        network.load_state_dict(weights)
        return network

    def for_inference(self, network: nn.Module, device: torch.device | str) -> nn.Module:
        """Give `network` the trained weights, and return a quicker copy of it that is ready to run on `device`."""
        self.load_into(network)
        if self.record.get("status", "finished") != "finished":
            print(f"Note: {self.root} has not finished training; using its best weights so far.", file=sys.stderr)
        return fold_batch_norm(network.eval()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
