"""Files of tensors that are whole or absent, and that load without running code."""

import io
import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from monai_ext.errors import UserError
from monai_ext.files import atomic_path

AFTER_NAN = "Train again in a new output_dir, with a lower learning_rate or with --precision float32."


def require_finite(weights: Mapping[str, torch.Tensor], step: int) -> None:
    """Call it before saving, so that broken weights never replace good ones."""
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UserError(f"The weights turned NaN or infinite by step {step}. {AFTER_NAN}")


def save_tensors(content: dict[str, Any], path: Path) -> None:
    # Through memory, because PyTorch's own writer hides a full disk behind an error about stream positions.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic_path(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def load_tensors(path: Path, fix: str) -> dict[str, Any]:
    """Load onto the CPU. A file that is damaged raises an error which ends in `fix`."""
    try:
        # PyTorch does not compare its own checksums, and leaves a tensor unread if its entry looks like a folder.
        with zipfile.ZipFile(path) as archive:
            folders = [entry for entry in archive.infolist() if entry.external_attr & stat.FILE_ATTRIBUTE_DIRECTORY]
            if folders or archive.testzip():
                raise zipfile.BadZipFile
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:
        raise UserError(f"{path}: is damaged, or is not a file of weights. {fix}") from error
