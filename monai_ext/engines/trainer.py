"""The semi-supervised trainer."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from monai.engines import IterationEvents, Trainer
from monai.inferers import Inferer, SimpleInferer
from monai.transforms import Compose
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from monai_ext.data.batches import StepLoader, step_seeds
from monai_ext.engines.hardware import autocast
from monai_ext.errors import UserError
from monai_ext.losses import JointLoss, SimSiamLoss
from monai_ext.networks import SegCLRNet, WeightAverage
from monai_ext.ranks import average_buffers, world_size
from monai_ext.transforms.pairs import pair_key

DOMAINS = {"image": "source", "target": "target"}


class SemiSupervisedTrainer(Trainer):
    """Trains a `SegCLRNet` on labelled source and unlabelled target B-scans. It fires MONAI's usual events.

    A batch holds `image` and `label`, and may hold `target`, `image_pair` and `target_pair`: (N, 1, H, W), as uint8
    or from 0 to 1. A view that no active loss term needs is not computed, and a view that only the contrastive loss
    needs passes through the encoder alone. `state.output[0]` holds `loss` and its terms, as tensors on the device;
    it is a list because MONAI's `from_engine` expects one.

    Args:
        pairing: makes both views of each B-scan, on the device.
        appearance: changes grey levels afterwards. The teacher has labelled the target by then, as `target_label`;
            `reference` is the target as it was loaded.
        average: follows the UNet's weights, and labels the target as its teacher.
        pretrain_share: the share of the steps, at the start, that use the contrastive loss alone. The rest then
            fine-tune without it, from a fresh optimizer. With 0, the losses are trained jointly.
        teacher_start: the share of the steps after which the teacher's term counts.
        lr_scheduler: steps once an iteration.
        precision: "auto", "float32" or "bfloat16".
        compile: use `torch.compile` on CUDA. It pays for large views and long runs, and never on a CPU.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        max_epochs: int,
        train_data_loader: Iterable[dict[str, torch.Tensor]],
        network: SegCLRNet,
        optimizer: torch.optim.Optimizer,
        loss_function: JointLoss,
        epoch_length: int | None = None,
        inferer: Inferer | None = None,
        pairing: Compose | None = None,
        appearance: Compose | None = None,
        average: WeightAverage | None = None,
        pretrain_share: float = 0.0,
        teacher_start: float = 0.0,
        lr_scheduler: torch.optim.lr_scheduler.LRScheduler | None = None,
        precision: str = "auto",
        compile: bool = False,
        seed: int = 0,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        if loss_function.contrastive is None and pretrain_share:
            raise UserError("pretrain_share needs a contrastive loss. Start from the recipe simclr or simsiam.")
        if loss_function.contrastive is not None and network.head is None:
            raise UserError("A contrastive loss needs a projection head. Set head, for instance to @heads::c_ch.")
        if isinstance(loss_function.contrastive, SimSiamLoss) != (network.predictor is not None):
            raise UserError("SimSiam's loss needs a predictor, and no other loss takes one. Set both or neither.")
        device = torch.device(device)
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = optimizer
        self.loss_function = loss_function
        self.inferer: Callable[..., Any] = inferer or SimpleInferer()
        self.augmentation = (pairing or Compose(), appearance or Compose())
        self.average = average or WeightAverage(network=network.unet, decay=0.0)
        self.average.to(device, memory_format=torch.channels_last).follow(network.unet)  # type: ignore[call-overload]
        self.pretrain_share = pretrain_share
        self.teacher_start = teacher_start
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
        return {type(part).__name__: part for part in parts if part is not None}

    def run(self) -> None:  # type: ignore[override]
        if self.state.iteration and self.state.iteration >= self.total_steps:
            return  # Ignite would start over
        self._model: nn.Module = self.network.train()
        if world_size() > 1:
            idle_head = self.network.head is not None and self.loss_function.contrastive is None
            unused = idle_head or self.pretrain_steps > 0
            self._model = DistributedDataParallel(self.network, find_unused_parameters=unused)
        if self.compile:
            self._model = torch.compile(self._model, dynamic=False)  # type: ignore[assignment]
        if isinstance(self.data_loader, StepLoader):
            self.data_loader.seek(self.state.iteration)
        super().run()

    def _iteration(self, engine: Any, batchdata: dict[str, torch.Tensor]) -> Any:
        # Searching for the best kernels pays for views of one size, but not for the varying bands of validation.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return self._step(batchdata)

    def _step(self, batchdata: dict[str, torch.Tensor]) -> Any:
        step = self.state.iteration - 1
        supervise = step >= self.pretrain_steps
        contrast = self.loss_function.contrastive is not None and not (supervise and self.pretrain_steps)
        teach = supervise and "target" in batchdata and self.loss_function.teacher_weight > 0
        teach = teach and step >= self.teacher_start * self.total_steps
        if step == self.pretrain_steps:
            self.optimizer.state.clear()

        firsts = [key for key in DOMAINS if key in batchdata] if contrast or teach else ["image"]
        seconds = [pair_key(key) for key in firsts] if contrast else []
        views = self._views(batchdata, firsts + seconds, step, teach)
        segmented = (firsts if teach else ["image"]) if supervise else []
        embedded = (firsts + seconds)[len(segmented) :]
        with autocast(self.state.device, self.precision):
            outputs = self.inferer(_join(views, segmented), self._model, _join(views, embedded), contrast)
        self.state.output = [{}]
        self.fire_event(IterationEvents.FORWARD_COMPLETED)

        logits = _split(outputs["logits"], views, segmented) if supervise else {}
        vectors = [_split(outputs[k], views, firsts + seconds) for k in ("projections", "predictions") if k in outputs]
        terms = self.loss_function(
            source=(logits["image"], views["label"]) if supervise else None,
            target=(logits["target"], views["target_label"]) if teach else None,
            pairs={DOMAINS[k]: [v[view] for v in vectors for view in (k, pair_key(k))] for k in firsts if contrast},
        )
        self.state.output = [{name: term.detach() for name, term in terms.items()}]
        self.fire_event(IterationEvents.LOSS_COMPLETED)

        self.optimizer.zero_grad()
        terms["loss"].backward()
        self.fire_event(IterationEvents.BACKWARD_COMPLETED)
        self.optimizer.step()
        if self.lr_scheduler is not None:
            self.lr_scheduler.step()
        average_buffers(self.network)  # or each rank would teach and validate with a model of its own
        self.average.update(step)
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output

    def _views(
        self, batch: dict[str, torch.Tensor], needed: list[str], step: int, teach: bool
    ) -> dict[str, torch.Tensor]:
        """The augmented views with `label` and, if the teacher is asked, its labels as `target_label`."""
        *_, augment_seed, dropout_seed = step_seeds(self.seed, step)
        _generator(self.state.device).manual_seed(dropout_seed)
        pairing, appearance = self.augmentation
        pairing.set_random_state(augment_seed)
        appearance.set_random_state(augment_seed + 1)

        loaded = {}
        for key in batch.keys() & {"label", "target", *needed}:
            tensor = batch[key].to(self.state.device, non_blocking=True)
            loaded[key] = tensor / 255 if key != "label" and tensor.dtype == torch.uint8 else tensor
        paired = pairing({key: loaded[key] for key in ("label", *needed) if key in loaded})
        views = {key: paired[key] for key in ("label", *needed)}
        if "target" in loaded:
            views["reference"] = loaded["target"]
        if teach:
            with autocast(self.state.device, self.precision):
                views["target_label"] = self.average(views["target"]).max(1, keepdim=True).indices.to(torch.uint8)
        return appearance(views)


def _generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator


def _join(views: dict[str, torch.Tensor], keys: list[str]) -> torch.Tensor | None:
    return torch.cat([views[key] for key in keys]) if keys else None


def _split(joined: torch.Tensor, views: dict[str, torch.Tensor], keys: list[str]) -> dict[str, torch.Tensor]:
    return dict(zip(keys, joined.split([len(views[key]) for key in keys]), strict=True))
