"""Reaching the workflow that runs a config from within that config.

MONAI tells a config neither where it lies nor what was merged into it. The first is needed for a run folder that
works after a move, the second to refuse a misspelt setting and to record the settings.
"""

import inspect
from pathlib import Path

from monai.bundle import ConfigWorkflow


def running_workflow() -> ConfigWorkflow | None:
    """The innermost `ConfigWorkflow` on the call stack; None under a bare `ConfigParser`."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(owner := frame.f_locals.get("self"), ConfigWorkflow):
            return owner
        frame = frame.f_back
    return None


def own_root() -> Path:
    """The bundle that holds the first config file. Without a workflow it is, as MONAI has it, the working directory."""
    workflow = running_workflow()
    return workflow.config_root_path.absolute().parent if workflow else Path()
