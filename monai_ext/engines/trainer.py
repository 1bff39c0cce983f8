"""The semi-supervised trainer."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any

import torch
from monai.engines import IterationEvents, Trainer
from monai.inferers import Inferer, SimpleInferer
from monai.transforms import Compose
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from monai_ext.classes import OUTSIDE
from monai_ext.data.batches import StepLoader, step_seeds
from monai_ext.engines.hardware import autocast, kernels
from monai_ext.errors import UserError
from monai_ext.losses import Needs, Results, WeightedSum
from monai_ext.networks import SegCLRNet, WeightAverage
from monai_ext.ranks import average_buffers, world_size
from monai_ext.transforms.pairs import pair_key

Tensors = dict[str, torch.Tensor]

LABEL_KEYS = {"image": "label", "target": "target_label", "simulated": "simulated_label"}
"""The parts of a batch, with the key of each one's labels."""
VIEWS = (*LABEL_KEYS, *map(pair_key, LABEL_KEYS))


class SemiSupervisedTrainer(Trainer):
    """Trains a `SegCLRNet` on labelled, unlabelled and simulated B-scans. It fires MONAI's usual events.

    A batch holds any of `image` with `label`, `target`, and `simulated` with `simulated_label`, and may hold second
    views such as `image_pair`: (N, 1, H, W), as uint8 or from 0 to 1. It may also hold `graded`; see `Results`.
    Only what the active loss terms need is computed. `state.output[0]` holds `loss` and its terms, as tensors on the
    device; it is a list because MONAI's `from_engine` expects one.

    Args:
        pairing: makes both views of each B-scan, on the device.
        appearance: changes grey levels afterwards. The teacher has labelled the target by then, as `target_label`;
            `reference` is the target as it was loaded.
        average: follows the UNet's weights, and labels the target as its teacher.
        anchor: a frozen network whose last outputs are the vitreous and the choroid. It marks those in the teacher's
            labels, since a network that teaches itself lets Bruch's membrane drift.
        pretrain_share: the share of the steps, at the start, that use only the terms without labels. The rest then
            fine-tune without those, from a fresh optimizer. With 0, all terms are trained jointly.
        teacher_start: the share of the steps after which the target has labels.
        frozen_norm: batch norm keeps the statistics that it has, and uses them in training too.
        lr_scheduler: steps once an iteration.
        precision: "auto", "float32" or "bfloat16".
        compile: use `torch.compile` on CUDA. It pays for large views and long runs, and never on a CPU.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        max_epochs: int,
        train_data_loader: Iterable[Tensors],
        network: SegCLRNet,
        optimizer: torch.optim.Optimizer,
        loss_function: WeightedSum,
        epoch_length: int | None = None,
        inferer: Inferer | None = None,
        pairing: Compose | None = None,
        appearance: Compose | None = None,
        average: WeightAverage | None = None,
        anchor: nn.Module | None = None,
        pretrain_share: float = 0.0,
        teacher_start: float = 0.0,
        frozen_norm: bool = False,
        lr_scheduler: torch.optim.lr_scheduler.LRScheduler | None = None,
        precision: str = "auto",
        compile: bool = False,
        seed: int = 0,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        if pretrain_share and all(needs.labels for needs in loss_function.needs(LABEL_KEYS).values()):
            raise UserError("pretrain_share needs a contrastive loss. Start from the recipe simclr or simsiam.")
        for term in loss_function.terms.values():
            term.check(network)
        device = torch.device(device)
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = optimizer
        self.loss_function = loss_function.to(device)
        self.inferer: Callable[..., Any] = inferer or SimpleInferer()
        self.pairing = pairing or Compose()
        self.appearance = appearance or Compose()
        self.average = average or WeightAverage(network=network.unet, decay=0.0)
        self.average.to(device, memory_format=torch.channels_last).follow(network.unet)  # type: ignore[call-overload]
        self.anchor = anchor
        if anchor is not None:
            anchor.requires_grad_(False).eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.pretrain_share = pretrain_share
        self.teacher_start = teacher_start
        self.frozen_norm = frozen_norm
        self.lr_scheduler = lr_scheduler
        self.precision = precision
        self.compile = compile and device.type == "cuda"
        self.seed = seed
        self.handlers = list(train_handlers)
        super().__init__(device, max_epochs, train_data_loader, epoch_length, handlers=self.handlers, decollate=False)

    @property
    def total_steps(self) -> int:
        return self.state.max_epochs * self.state.epoch_length

    @property
    def pretrain_steps(self) -> int:
        return round(self.pretrain_share * self.total_steps)

    def snapshot(self) -> dict[str, Any]:
        """All that a later process needs in order to continue, with the state of each handler marked `checkpointed`."""
        return {"step": self.state.iteration} | {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(snapshot[name])
        self.state.iteration = snapshot["step"]
        self.state.epoch = snapshot["step"] // self.state.epoch_length

    def _parts(self) -> dict[str, Any]:
        handlers = [handler for handler in self.handlers if getattr(handler, "checkpointed", False)]
        parts = [self.network, self.average, self.optimizer, self.lr_scheduler, *handlers]
        if self.loss_function.state_dict():
            parts.append(self.loss_function)
        return {type(part).__name__: part for part in parts if part is not None}

    def run(self) -> None:  # type: ignore[override]
        if self.state.iteration and self.state.iteration >= self.total_steps:
            return  # Ignite would start over
        self._model: nn.Module = self.network.train()
        for module in self.network.modules():
            if self.frozen_norm and isinstance(module, nn.BatchNorm2d):
                module.eval()
        if world_size() > 1:
            projects = any(needs.projections for needs in self.loss_function.needs(LABEL_KEYS).values())
            unused = (self.network.head is not None and not projects) or self.pretrain_steps > 0
            self._model = DistributedDataParallel(self.network, find_unused_parameters=unused)
        if self.compile:
            self._model = torch.compile(self._model, dynamic=False)  # type: ignore[assignment]
        if isinstance(self.data_loader, StepLoader):
            self.data_loader.seek(self.state.iteration)
        super().run()

    def _iteration(self, engine: Any, batchdata: Tensors) -> Any:
        step = self.state.iteration - 1
        active = self._active_terms(batchdata, step)
        needs = reduce(or_, active.values())
        self.state.output = [{}]
        with kernels(self.state.device, self.precision, search=True):
            self._seed(step)
            views = self._make_views(batchdata, needs)
            results = self._forward(views, needs)
            self.fire_event(IterationEvents.FORWARD_COMPLETED)

            losses = self.loss_function(results, active)
            self.state.output = [{name: value.detach() for name, value in losses.items()}]
            self.fire_event(IterationEvents.LOSS_COMPLETED)

            self.optimizer.zero_grad()
            losses["loss"].backward()
            self.fire_event(IterationEvents.BACKWARD_COMPLETED)

            self._update(step)
            self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output

    def _active_terms(self, batch: Tensors, step: int) -> dict[str, Needs]:
        """The loss terms that count in this step, and what each needs."""
        terms = self.loss_function.needs([part for part in LABEL_KEYS if part in batch])
        if step < self.pretrain_steps:
            terms = {name: needs for name, needs in terms.items() if not needs.labels}
        elif self.pretrain_steps:
            terms = {name: needs for name, needs in terms.items() if needs.labels}
        if step < self.teacher_start * self.total_steps:
            terms = {name: needs for name, needs in terms.items() if "target" not in needs.labels}
        if not terms:
            raise UserError(f"No loss term has anything to train on in step {step + 1}. Check the terms' weights.")
        return terms

    def _seed(self, step: int) -> None:
        """Make every draw a function of the step, so that a run that is continued repeats them."""
        *_, augment_seed, dropout_seed = step_seeds(self.seed, step)
        _generator(self.state.device).manual_seed(dropout_seed)
        self.pairing.set_random_state(augment_seed)
        self.appearance.set_random_state(augment_seed + 1)

    def _make_views(self, batch: Tensors, needs: Needs) -> Tensors:
        """The augmented views that are needed, and the batch's labels."""
        wanted = _ordered([*needs.labels, *needs.logits, *needs.features, *needs.projections])
        wanted += [key for key in (*LABEL_KEYS.values(), "graded") if key in batch]
        paired = self.pairing({key: self._load(batch, key) for key in wanted if key in batch})
        views = {key: paired[key] for key in wanted}
        if "target" in batch:
            views["reference"] = self._load(batch, "target")
        if "target" in needs.labels:
            views["target_label"] = self._teach(views["target"])
        return self.appearance(views)

    def _load(self, batch: Tensors, key: str) -> torch.Tensor:
        tensor = batch[key].to(self.state.device, non_blocking=True)
        return tensor / 255 if key in VIEWS and tensor.dtype == torch.uint8 else tensor

    def _teach(self, images: torch.Tensor) -> torch.Tensor:
        """The teacher's labels for unlabelled images."""
        with autocast(self.state.device, self.precision):
            logits = self.average(images)
            if self.anchor is None:
                return _winners(logits)
            inside = logits.shape[1] - len(OUTSIDE)
            anchored = _winners(self.anchor(images))
            return torch.where(anchored >= inside, anchored, _winners(logits[:, :inside]))

    def _forward(self, views: Tensors, needs: Needs) -> Results:
        """All views to segment share one pass, so that batch norm treats them alike, as it will in use."""
        segmented = _ordered([*needs.logits, *needs.features])
        embedded = _ordered(set(needs.projections) - set(segmented))
        with autocast(self.state.device, self.precision):
            wanted = bool(needs.projections), bool(needs.features)
            outputs = self.inferer(_join(views, segmented), self._model, _join(views, embedded), *wanted)
        by_view = {
            name: _split(joined, views, segmented if name in ("logits", "features") else segmented + embedded)
            for name, joined in outputs.items()
        }
        labels = {view: views[LABEL_KEYS[view]] for view in needs.labels}
        return Results(labels=labels, graded={"image": views["graded"]} if "graded" in views else {}, **by_view)

    def _update(self, step: int) -> None:
        if step == self.pretrain_steps:
            self.optimizer.state.clear()
        self.optimizer.step()
        if self.lr_scheduler is not None:
            self.lr_scheduler.step()
        average_buffers(self.network)  # or each rank would teach and validate with a model of its own
        self.average.update(step)


def _generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator


def _winners(logits: torch.Tensor) -> torch.Tensor:
    return logits.max(1, keepdim=True).indices.to(torch.uint8)


def _ordered(views: Collection[str]) -> list[str]:
    return sorted(set(views), key=VIEWS.index)


def _join(views: Tensors, keys: list[str]) -> torch.Tensor | None:
    return torch.cat([views[key] for key in keys]) if keys else None


def _split(joined: torch.Tensor, views: Tensors, keys: list[str]) -> Tensors:
    return dict(zip(keys, joined.split([len(views[key]) for key in keys]), strict=True))
