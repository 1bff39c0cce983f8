"""Trains through the bundle's own config, and prints seconds a step, the network's share and the student's FLOP."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import IterationEvents
from torch.utils.flop_counter import FlopCounterMode

from monai_ext.bundle.launch import open_workflow
from monai_ext.locations import CONFIGS, recipe_files


def now() -> Any:
    """A moment in the device's own time, taken without waiting for the device."""
    if not torch.cuda.is_available():
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def between(start: Any, end: Any) -> float:
    return end - start if isinstance(start, float) else start.elapsed_time(end) / 1000


def step_flop(network: torch.nn.Module, arguments: tuple[Any, ...]) -> int:
    with FlopCounterMode(display=False) as counter:
        sum(output.sum() for output in network.to("meta")(*arguments).values()).backward()
    return counter.get_total_flops()


def main(datalist: Path, output_dir: Path, recipe: str, warm_up: int, steps: int, settings: dict[str, Any]) -> None:
    settings |= {"datalist": datalist, "output_dir": output_dir, "epochs": 1, "epoch_length": warm_up + steps}
    settings["allow_blind"] = True
    workflow = open_workflow([CONFIGS / "train.json", *recipe_files(recipe)], settings)
    workflow.initialize()
    trainer, starts, ends, arguments = workflow.trainer, [], [], []
    infer = trainer.inferer

    def timed(first: Any, network: Any, *rest: Any) -> Any:
        arguments[:] = [value.to("meta") if torch.is_tensor(value) else value for value in (first, *rest)]
        starts.append(now())
        return infer(first, network, *rest)

    trainer.inferer = timed
    taught: list[Any] = []
    teachers = [network for network in (trainer.average, trainer.anchor) if network is not None]
    for teacher in teachers:
        teacher.register_forward_pre_hook(lambda *_: taught.append(now()))
        teacher.register_forward_hook(lambda *_: taught.append(now()))
    trainer.add_event_handler(IterationEvents.MODEL_COMPLETED, lambda: ends.append(now()))
    trainer.add_event_handler(
        Events.ITERATION_COMPLETED(once=warm_up + steps), lambda: trainer.state.output[0]["loss"].item()
    )
    workflow.run()
    seconds = between(ends[warm_up - 1], ends[-1])
    inside = sum(map(between, starts[warm_up:], ends[warm_up:]))
    timed_passes = taught[2 * len(teachers) * warm_up :]
    inside += sum(map(between, timed_passes[::2], timed_passes[1::2]))
    flop = step_flop(trainer.network, tuple(arguments))
    print(json.dumps({"seconds": seconds / steps, "outside": 1 - inside / seconds, "flop": flop}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]), int(sys.argv[5]), json.loads(sys.argv[6]))
