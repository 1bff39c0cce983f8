"""Runs ours and the peers in turn, each in a process of its own, and prints a Markdown table."""

import argparse
import json
import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.processes import COMMAND, Measured, measure
from monai_ext.locations import BUNDLE

PARTS = ("training", "predict", "start_up", "scaling")
FIVE_LEVELS = [16, 32, 64, 128, 256]
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
"""Our allocator settings, as glibc takes them from the environment."""
PEER_NETWORKS = {
    "segclr": {"norm": "batch"},
    "segclr+group_norm": {"norm": ["group", {"num_groups": 4}], "dropout": 0.1},
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def cost(measured: Measured) -> str:
    return f"{measured.seconds:.1f} s, {measured.peak_gb:.2f} GB"


def figures(measured: Measured) -> dict[str, Any]:
    return json.loads(measured.output.splitlines()[-1])


class Benchmark:
    def __init__(self, work: Path, scratch: Path, model: Path | None, nnunet: str | None) -> None:
        self.work, self.scratch, self.nnunet = work, scratch, nnunet
        self.model = model or BUNDLE
        self.machine = figures(measure("-m", "benchmarks.machine", self.model))

    def data(self, part: str) -> Path:
        if not (self.work / part).exists():
            measure("-m", "benchmarks.inputs", self.work, part)
        return self.work / part

    @property
    def datalist(self) -> Path:
        return self.data("phantom") / "datalist.json"

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch)) / "out"

    def predict_on(self, *inputs: Path) -> Measured:
        return measure(*COMMAND, "predict", *inputs, "--model", self.model, "--output_dir", self.fresh())

    def train_steps(self, recipe: str, steps: tuple[int, int], **settings: Any) -> Measured:
        return measure("-m", "benchmarks.own_train", self.datalist, self.fresh(), recipe, *steps, json.dumps(settings))

    def share_of_peak(self, flop_a_second: float) -> str:
        return f"{flop_a_second / self.machine['peak']:.0%} of the peak"

    @cached_property
    def cubes(self) -> Measured:
        return self.predict_on(self.data("cubes"))

    def training(self) -> None:
        cuda = self.machine["cuda"]
        for size, recipe in ((256, "segclr"), (512, "segclr"), (512, "segclr+group_norm")):
            batch, steps = (16, (30, 120)) if cuda else (4, (3, 4 * (512 // size) ** 2))
            grid = {"view_size": [size, size], "pixel_mm": [2 / size, 6 / size], "channels": FIVE_LEVELS}
            grid |= {"patch": 1, "dilated": 0}
            # What the `full_size` recipe uses on a GPU; a CPU has no core to spare.
            speed = {"workers": 4, "compile": True} if cuda else {}
            ours = self.train_steps(recipe, steps, batch_size=batch, target_batch_size=batch, **grid, **speed)
            network = json.dumps(PEER_NETWORKS[recipe])
            peer = measure("-m", "benchmarks.peer_train", self.datalist, network, size, batch, *steps)
            rates = [2 * batch / figures(measured)["seconds"] for measured in (ours, peer)]
            cells = [f"{rate:.1f} B-scans/s, {m.peak_gb:.2f} GB" for rate, m in zip(rates, (ours, peer), strict=True)]
            row(f"Training `{recipe}`, {size} x {size}, batch {batch} + {batch}", *cells, f"{rates[0] / rates[1]:.1f}")
            self.describe_step("the same", ours)
        self.describe_step(
            "Default training, with the teacher", self.train_steps("default", (20, 100), teacher_start=0)
        )

    def describe_step(self, name: str, measured: Measured) -> None:
        step = figures(measured)
        parts = [f"{1000 * step['seconds']:.0f} ms a step", f"{step['outside']:.0%} outside the network"]
        parts += [self.share_of_peak(step["flop"] / step["seconds"]), f"{measured.peak_gb:.2f} GB"]
        row(name, ", ".join(parts), "", "")

    def predict(self) -> None:
        name, cubes = "`predict`, three 512 x 1024 x 128 cubes", self.data("cubes")
        peer = measure("-m", "benchmarks.peer_predict", cubes, self.fresh(), variables=KEEP_FREED_MEMORY)
        row(name, cost(self.cubes), cost(peer), f"{peer.seconds / self.cubes.seconds:.1f}")
        row("its network alone", self.share_of_peak(self.machine["inference"]), "", "")

    def against_nnunet(self) -> None:
        script, folder = Path(__file__).with_name("peer_nnunet.py"), self.fresh()
        measure(script, "plan", self.data("cubes"), folder, python=self.nnunet)
        peer = measure(script, "predict", self.data("cubes"), folder, python=self.nnunet)
        row("the cubes, against nnU-Net 2D", cost(self.cubes), cost(peer), f"{peer.seconds / self.cubes.seconds:.1f}")

    def start_up(self) -> None:
        single, bare = self.predict_on(self.data("single")), measure("-c", "import monai")
        plain = f"a plain `import monai` takes {bare.seconds:.1f} s"
        row("`predict`, one 512 x 496 x 49 volume", f"{cost(single)}; {plain}", "", "")
        times = measure(*COMMAND, "--help").seconds, measure(*COMMAND, "predict", status=2).seconds
        row("`--help`; a usage error", "{:.2f} s; {:.2f} s".format(*times), "", "")

    def scaling(self) -> None:
        results: dict[str, list[Measured]] = {}
        for count in (4, 40):
            datalist = self.data("cohort") / f"{count}.json"
            listed = ("--datalist", datalist)
            scans = [datalist.parent / entry["image"] for entry in json.loads(datalist.read_text())["training"]]
            step = (
                "--epochs",
                1,
                "--epoch_length",
                1,
                "--mlflow",
                False,
                "--allow_blind",
                True,
                "--cache_dir",
                self.fresh(),
            )
            scored = ("--model", self.model, "--section", "training", "--output_dir", self.fresh())
            for name, measured in {
                "`check`": measure(*COMMAND, "check", *listed),
                "Cache building and one step": measure(*COMMAND, "train", *listed, "--output_dir", self.fresh(), *step),
                "`evaluate`": measure(*COMMAND, "evaluate", *listed, *scored),
                "`predict`": self.predict_on(*scans),
            }.items():
                results.setdefault(name, []).append(measured)
        for name, (few, many) in results.items():
            row(f"{name}, 4 and 40 volumes", f"{cost(few)}; {cost(many)}", "", f"{many.seconds / few.seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--work", type=Path, default=Path("runs/benchmark"), help="keeps the scans")
    parser.add_argument("--model", type=Path, help="a run; by default the starter model")
    parser.add_argument("--nnunet", metavar="PYTHON", help="also time nnU-Net, in the environment of this Python")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        benchmark = Benchmark(arguments.work, Path(scratch), arguments.model, arguments.nnunet)
        name, threads, peak = (benchmark.machine[key] for key in ("name", "threads", "peak"))
        print(f"{name}, {threads} threads; convolution peak {peak / 1e9:.0f} GFLOP/s\n")
        row("Work", "Ours", "Peer", "Ratio")
        row(*["---"] * 4)
        for part in [*arguments.only, *(["against_nnunet"] if arguments.nnunet else [])]:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
