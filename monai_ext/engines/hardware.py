"""Choosing the device, the precision and the memory settings that suit this machine."""

import atexit
import ctypes
import os
import platform

import torch
from torch import distributed

from monai_ext.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def set_up_device(name: str = "auto") -> torch.device:
    """Return the device and tune the process for it. "auto" is this rank's CUDA device if there is one."""
    if name == "auto":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"device {name!r} is not available here. Use auto, cpu or one such as cuda:0.") from error
    if device.type == "cuda":
        torch.cuda.set_device(device)
    elif platform.libc_ver()[0] == "glibc":
        # Each step frees and allocates the same large tensors; keeping that memory saves faulting it in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    return device


def join_process_group(device: torch.device) -> None:
    """Under torchrun, connect to the other ranks."""
    if "RANK" in os.environ and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)


def autocast(device: torch.device, precision: str = "auto") -> torch.autocast:
    """Mixed precision for "bfloat16", and for "auto" where the hardware has instructions for it."""
    wanted = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
