"""Where a training run starts: the weights that it takes over, and what each output of its network stands for."""

import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from monai_ext.classes import IGNORE, LESIONS, OUTSIDE, Classes, match_names
from monai_ext.data.cache import CachedScan, bscans_showing
from monai_ext.errors import UserError
from monai_ext.networks.unet import current_name
from monai_ext.ranks import rank
from monai_ext.runs.model import Model
from monai_ext.runs.storage import load_tensors
from monai_ext.transforms import RetinaView

NEW_OUTPUT_HANDICAP = 3.0
"""A new output starts as the background's logit less this, so that it changes no mask before it is trained."""
LIKENESS_DICE, LIKENESS_LEAD = 0.2, 2.0
"""A new class that overlaps a lesion of the model by this Dice starts as that lesion's logit, ahead of it by this."""


def architecture_of(run: str | Path | None, otherwise: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The settings that a run's weights depend on. Without a run they are `otherwise`, or else the starter's."""
    if run is None and otherwise is not None:
        return dict(otherwise)
    network = Model(run).description["network"]
    defaults = {"channels": None, "norm": None, "patch": 1, "dilated": 0}
    return {name: network.get(name, default) for name, default in defaults.items()}


class Start:
    """The model that a run starts from, and the outputs of the run's network.

    The classes are the first outputs. A network that knows anatomy then has the simulator's other lesions, the vitreous
    and the choroid, which simulated scans keep trained. Classes take over the outputs of the same name.

    Args:
        architecture: the run's `channels`, `norm`, `patch` and `dilated`.
        init_from: a run to start from.
        from_starter: without `init_from`, start from the starter model if it fits, rather than from random weights.
        anatomy: "auto" keeps it where the model knows it and `simulate` is set.
        simulate: whether batches may hold simulated scans.

    Attributes:
        model: None for random weights.
        simulated_outputs: the output for each of the simulator's label values; None without anatomy.
    """

    def __init__(
        self,
        *,
        classes: Classes,
        view: RetinaView,
        architecture: Mapping[str, Any],
        init_from: str | Path | None = None,
        from_starter: bool = False,
        anatomy: bool | str = "auto",
        simulate: bool = True,
    ) -> None:
        self.classes = classes
        self.model = None if init_from is None else Model(init_from)
        self._origin = "the starter model" if init_from is None else "an earlier model"
        self._misfits: list[str] = []
        # Weights would load under other values of these, and then mean something else.
        ours = _view_settings(view) | {"dilated": architecture.get("dilated", 0)}
        theirs = _view_settings(self.model.view) | architecture_of(init_from) if self.model else ours
        for name in ours:
            if (value := theirs[name]) != ours[name]:
                raise UserError(f"{init_from}: was trained with {name} {value}. Use the same, to start from it.")
        if from_starter and not self.model:
            self._misfits = _unlike_the_starter(architecture, view)
            self.model = None if self._misfits else Model()

        known = self.model is not None and self.model.outputs[-2:] == OUTSIDE
        self.anatomy = (known and simulate) if anatomy == "auto" else bool(anatomy)
        self.outputs = list(classes.names)
        self.simulated_outputs: list[int] | None = None
        if self.anatomy:
            places = _match_lesions(LESIONS.names, classes.names)
            self.outputs += [name for name, place in zip(LESIONS.names, places, strict=True) if place is None]
            lesions = [place for place in _match_lesions(LESIONS.names, self.outputs) if place is not None]
            self.simulated_outputs = [*lesions, len(self.outputs), len(self.outputs) + 1]
            self.outputs += OUTSIDE

    def initialise(self, network: nn.Module, scans: Sequence[CachedScan] = ()) -> nn.Module:
        """`network` with the model's weights, if there is one. It says which class takes over which output.

        Args:
            scans: the labelled training scans, which show whether a class of another name is like a known lesion.
        """
        if self._misfits:
            _note(
                f"Note: the starter model differs in {' and '.join(self._misfits)}, so training starts from random "
                "weights. For those, --recipe from_scratch has the better schedule."
            )
        if self.model is None:
            return network
        stored = load_tensors(self.model.weights, "Copy the run folder again, whole.")
        weights = {current_name(name): tensor for name, tensor in stored.items() if not name.startswith("scout.")}
        sources = self._sources(self.model.outputs)
        if sources != list(range(len(self.model.outputs))) and "classify.weight" in weights:
            rows = [source or 0 for source in sources]
            shifts = [-NEW_OUTPUT_HANDICAP if source is None else 0.0 for source in sources]
            weights |= _last_layer(weights, len(self.model.outputs), rows, shifts)
        self.model.load_into(network, weights)

        fates = []
        for index, name in self.classes.foreground.items():
            if (source := sources[index]) is not None:
                fates.append(f"{name} continues its {self.model.outputs[source]}")
            elif (like := self._lesion_like(index, network, scans)) is not None:
                self._start_like(index, like, network)
                fates.append(f"{name} is new and starts like its {self.outputs[like]}")
            else:
                fates.append(f"{name} is new")
        _note(f"Starting from {self._origin}: {', '.join(fates)}.")
        return network

    def anchor(self, network: nn.Module) -> nn.Module | None:
        """A copy of the initialised `network`, if it knows anatomy, to hold the teacher to that."""
        return deepcopy(network) if self.anatomy and self.model else None

    def require_anatomy(self) -> None:
        """Refuse a run that has no labels but those of the simulator and of the model, unless they suit it."""
        if not (self.model and self.anatomy):
            raise UserError(
                "Without labels, a run needs simulated scans and the starter model or one trained from it. "
                "Leave the network and the view as they are, or train with labels."
            )

    def trained_on(self, labelled: int, unlabelled: int) -> str:
        """A sentence for reports, from the numbers of scans."""
        counts = {"labelled": labelled, "unlabelled": unlabelled}
        parts = [f"{count} {kind} {'scan' if count == 1 else 'scans'}" for kind, count in counts.items() if count]
        if not parts and not self.model:
            return "Simulated scans alone."
        if self.anatomy or not parts:
            parts.append("simulated scans")
        listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        return f"{listed}, starting from {self._origin if self.model else 'random weights'}."

    @torch.no_grad()
    def _lesion_like(self, index: int, network: nn.Module, scans: Sequence[CachedScan]) -> int | None:
        """Of the lesions that no class has taken over, the one that `network` finds where labels have this class."""
        lesions = range(len(self.classes), len(self.outputs) - len(OUTSIDE))
        overlap, total = np.zeros((2, len(self.outputs)))
        for scan, bscan in bscans_showing(scans, index) if lesions else ():
            assert scan.labels is not None
            label = scan.labels[..., bscan]
            found = network.eval()(torch.from_numpy(scan.images[..., bscan])[None] / 255).max(1).indices.numpy()
            overlap += np.bincount(found[label == index], minlength=len(overlap))
            total += np.bincount(found[label != IGNORE], minlength=len(total)) + np.count_nonzero(label == index)
        dice = 2 * overlap / np.maximum(total, 1)
        return max((lesion for lesion in lesions if dice[lesion] >= LIKENESS_DICE), key=dice.__getitem__, default=None)

    def _start_like(self, index: int, lesion: int, network: nn.Module) -> None:
        rows, shifts = list(range(len(self.outputs))), [0.0] * len(self.outputs)
        rows[index], shifts[index] = lesion, LIKENESS_LEAD
        network.load_state_dict(_last_layer(network.state_dict(), len(rows), rows, shifts), strict=False)

    def _sources(self, known: Sequence[str]) -> list[int | None]:
        """For each output, the one among `known` that it continues."""
        had_anatomy = tuple(known[-2:]) == OUTSIDE
        lesions = self.outputs[:-2] if self.anatomy else self.outputs
        sources = _match_lesions(lesions, known[:-2] if had_anatomy else known)
        if self.anatomy:
            sources += [len(known) - 2, len(known) - 1] if had_anatomy else [None, None]
        return sources


def _match_lesions(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """`match_names` for two lists that start with the background, whatever that is called."""
    return [0, *(None if index is None else index + 1 for index in match_names(names[1:], known[1:]))]


def _unlike_the_starter(architecture: Mapping[str, Any], view: RetinaView) -> list[str]:
    ours = {**architecture, "channels": list(architecture["channels"]), **_view_settings(view)}
    starters = architecture_of(None) | _view_settings(Model().view)
    return [name for name in ours if ours[name] != starters[name]]


def _view_settings(view: RetinaView) -> dict[str, Any]:
    return {"pixel_mm": list(view.pixel_mm), "plain_view": view.plain}


def _last_layer(
    weights: Mapping[str, torch.Tensor], count: int, rows: list[int], shifts: list[float]
) -> dict[str, torch.Tensor]:
    """From the weights of a `UNet` with `count` outputs, a last layer whose logit i is its rows[i] plus shifts[i]."""
    weight, bias = (weights[f"classify.{name}"].unflatten(0, (count, -1))[rows] for name in ("weight", "bias"))
    return {"classify.weight": weight.flatten(0, 1), "classify.bias": (bias + torch.tensor(shifts)[:, None]).flatten()}


def _note(text: str) -> None:
    if not rank():
        print(text, file=sys.stderr)
