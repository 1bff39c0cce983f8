"""The engine that prediction and evaluation share."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import torch
from monai.data import Dataset
from monai.engines import Evaluator, IterationEvents
from torch import nn

from monai_ext.engines.inferer import RetinaInferer
from monai_ext.errors import UserError
from monai_ext.ranks import rank, world_size


class ScanDataset(Dataset):
    """This rank's share of the scans. One that cannot be read comes with an `error`, rather than stopping the rest."""

    def __init__(self, data: Sequence[Mapping[str, Any]], transform: Callable[..., Any]) -> None:
        super().__init__(data[rank() :: world_size()])
        self.load = transform

    def _transform(self, index: int) -> Mapping[str, Any]:
        try:
            return self.load(self.data[index])
        except UserError as error:
            return {**self.data[index], "error": str(error)}


class ReadAhead:
    """Yields the items of a dataset, reading the next in a thread while this one is in use."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Any]:
        with ThreadPoolExecutor(1) as reader:
            pending = [reader.submit(self.dataset.__getitem__, 0)] if len(self) else []
            for following in range(1, len(self) + 1):
                if following < len(self):
                    pending.append(reader.submit(self.dataset.__getitem__, following))
                yield pending.pop(0).result()


class ScanSegmenter(Evaluator):
    """Segments one scan an iteration.

    An item holds a `Volume` as `image` and may name the `bscans` to segment. `state.output` is the item with the
    mask added as `pred`, or with an `error` and the scan's path as `image`.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        val_data_loader: Iterable[Mapping[str, Any]],
        network: nn.Module,
        inferer: RetinaInferer,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(device, val_data_loader, val_handlers=val_handlers, decollate=False)
        self.network = network
        self.inferer = inferer

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        # Nothing left to do is no fault: a batch may be finished already, or smaller than the number of ranks.
        if self.state.epoch_length:
            super().run(global_epoch)

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict[str, Any]:
        self.state.output = dict(batchdata)
        if "error" not in batchdata:
            volume, blank = batchdata["image"], list[int]()
            try:
                self.state.output["pred"] = self.inferer(volume, self.network, batchdata.get("bscans"), blank)
            except UserError as error:
                self.state.output |= {"image": volume.path, "error": str(error)}
                return self.state.output
            if blank:
                note = f"No retina was found in {len(blank)} of its B-scans, which count as free of fluid."
                logging.getLogger(__name__).warning("%s: %s", volume.path, note)
                self.state.output["image"] = replace(volume, notes=(*volume.notes, note))
            self.fire_event(IterationEvents.FORWARD_COMPLETED)
            self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output
