"""The engine that prediction and evaluation share."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from monai.data import Dataset
from monai.engines import Evaluator, IterationEvents
from torch import nn

from monai_ext.engines.inferer import RetinaInferer
from monai_ext.errors import find_user_error
from monai_ext.ranks import rank, world_size

Item = dict[str, Any]
"""One scan on its way through the pipeline. Its `path` names it in messages."""
Step = Callable[[Item], Item]


class ScanDataset(Dataset):
    """This rank's share of the scans. One that cannot be read comes with an `error`, rather than stopping the rest.

    It is also `refused` if a step has raised a `UserError`, rather than met a bug.
    """

    def __init__(self, data: Sequence[Item], transform: Sequence[Step]) -> None:
        super().__init__(data[rank() :: world_size()])
        self.steps = transform

    def _transform(self, index: int) -> Item:
        item = self.data[index]
        try:
            return apply_steps(self.steps, item)
        except Exception as error:
            return {**item, "error": describe_failure(error, item["path"]), "refused": bool(find_user_error(error))}


class ReadAhead:
    """Yields the items of a dataset, reading the next in a thread while this one is in use.

    MONAI's `ThreadBuffer` would hold one more scan in memory.
    """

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
    """Takes one scan an iteration through the inferer and the postprocessing.

    An item holds a `Volume` as `image` and may name the `bscans` to segment. `state.output` is the item with its
    `Prediction` added as `pred`, or with an `error`: one scan's failure never stops the rest.

    Args:
        postprocessing: steps from such an item to a new one.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        val_data_loader: Iterable[Item],
        network: nn.Module,
        inferer: RetinaInferer,
        postprocessing: Sequence[Step] = (),
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(device, val_data_loader, val_handlers=val_handlers, decollate=False)
        self.network, self.inferer, self.steps = network, inferer, postprocessing

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        # Nothing left to do is no fault: a batch may be finished already, or smaller than the number of ranks.
        if self.state.epoch_length:
            super().run(global_epoch)

    def _iteration(self, engine: Any, batchdata: Item) -> Item:  # type: ignore[override]
        self.state.output = batchdata
        if "error" not in batchdata:
            try:
                self.state.output = segment_item(batchdata, self.inferer, self.network, self.steps)
            except Exception as error:
                self.state.output = {**batchdata, "error": describe_failure(error, batchdata["path"])}
            else:
                self.fire_event(IterationEvents.FORWARD_COMPLETED)
                self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output


def segment_item(item: Item, inferer: RetinaInferer, network: nn.Module, postprocessing: Sequence[Step]) -> Item:
    """A loaded item with its finished `Prediction` as `pred`."""
    prediction = inferer(item["image"], network, item.get("bscans"))
    return apply_steps(postprocessing, {**item, "pred": prediction})


def apply_steps(steps: Sequence[Step], item: Item) -> Item:
    """Unlike MONAI's `Compose`, this neither wraps and logs an error, nor draws on the process's random numbers."""
    for step in steps:
        item = step(item)
    return item


def describe_failure(error: Exception, scan: Path) -> str:
    """Why `scan` has no result. A fault of our own is called one, and its traceback is logged."""
    if cause := find_user_error(error):
        return str(cause)
    # PyTorch's CPU allocator raises a plain RuntimeError.
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
        return f"{scan}: there is not enough memory for this scan. Close other programs or use a larger machine."
    logging.getLogger(__name__).error("%s: this is a bug in segclr-oct.", scan, exc_info=error)
    return f"{scan}: met a bug in segclr-oct ({type(error).__name__}: {error}). Please report it with the traceback."
