"""A run's network as ONNX and TorchScript. A file is kept only if it computes what PyTorch does."""

import io
import sys
import warnings
import zipfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.runs.files import write_json
from monai_ext.runs.model import Model

Network = Callable[[torch.Tensor], torch.Tensor]

STARTER_FOLDER = Path("starter_model")
EXAMPLE = (2, 1, 144, 208)
CHECKED = ((1, 1, 128, 300), (3, 1, 75, 131))
"""Other sizes than the example's, odd ones too, so that a size frozen into the graph shows."""
TOLERANCE = 1e-3
"""Of a logit, relative to the largest one."""


def export(
    model: Path | None = None,
    output_dir: Path | None = None,
    formats: Sequence[str] = ("onnx", "torchscript"),
    trust: Sequence[str] = (),
) -> None:
    """Write `model.onnx`, `model.ts` and `model.json` into `output_dir`, by default the run's `models` folder.

    Without a `model` it is the starter model, and the default is the folder `starter_model`.

    Both networks map float32 (N, 1, H, W) bands from 0 to 1 to (N, class, H, W) logits, for any N, H and W.
    """
    if "onnx" in formats and not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise UserError("ONNX needs more packages: pip install 'segclr-oct[export]'. Or give --formats torchscript.")
    trained = Model(model, trust=trust)
    network = trained.load_into(trained.network()).eval().requires_grad_(False)
    folder = output_dir or (trained.weights.parent if model else STARTER_FOLDER)
    for name, write in (WRITERS[kind] for kind in formats):
        with atomic_path(folder / name) as scratch, warnings.catch_warnings(action="ignore"):
            difference = compare(write(network, scratch), network, folder / name)
        print(f"Wrote {folder / name}: its logits are within {difference:.0e} of PyTorch's.", file=sys.stderr)
    write_json(folder / "model.json", trained.description)


def compare(exported: Network, network: nn.Module, path: Path) -> float:
    """The largest difference between two networks' logits on seeded noise. Raises if it is over the tolerance."""
    generator = torch.Generator().manual_seed(0)
    largest = 0.0
    for shape in CHECKED:
        bands = torch.rand(shape, generator=generator)
        expected, found = network(bands), exported(bands)
        difference = (found - expected).abs().max().item() if found.shape == expected.shape else torch.inf
        if not difference <= TOLERANCE * expected.abs().max().item():
            raise UserError(
                f"{path}: was not written, since its logits differ from PyTorch's by {difference:.2g} for an input "
                f"of {shape}. Install the versions in constraints.txt, or export the other format."
            )
        largest = max(largest, difference)
    return largest


def _write_onnx(network: nn.Module, path: Path) -> Network:
    import onnxruntime

    program = torch.onnx.export(
        network,
        (torch.zeros(EXAMPLE),),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch", 2: "rows", 3: "columns"},),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # a traceback, with the paths of this machine
    program.save(path, external_data=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda bands: torch.from_numpy(session.run(None, {"image": bands.numpy()})[0])


def _write_torchscript(network: nn.Module, path: Path) -> Network:
    traced = torch.jit.trace(network, torch.zeros(EXAMPLE), check_trace=False).save_to_buffer()
    with zipfile.ZipFile(io.BytesIO(traced)) as whole, zipfile.ZipFile(path, "w") as kept:
        for name in whole.namelist():
            if not name.endswith(".debug_pkl"):  # tracebacks, with the paths of this machine
                kept.writestr(name, whole.read(name))
    return torch.jit.load(path)


WRITERS = {"onnx": ("model.onnx", _write_onnx), "torchscript": ("model.ts", _write_torchscript)}
