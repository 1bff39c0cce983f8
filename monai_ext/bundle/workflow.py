"""Reaching the workflow that runs a config from within that config.

MONAI tells a config neither where it lies nor what was merged into it. The first is needed for a run folder that
works after a move, the second to refuse a misspelt setting and to record the settings. A config asks once, as its id
`running`, and hands the answer to whatever needs it.
"""

import inspect
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle import ConfigWorkflow

from monai_ext.errors import find_user_error


def running_workflow() -> ConfigWorkflow | None:
    """The innermost `ConfigWorkflow` on the call stack; None under a bare `ConfigParser`."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(owner := frame.f_locals.get("self"), ConfigWorkflow):
            return owner
        frame = frame.f_back
    return None


def own_root(workflow: ConfigWorkflow | None = None) -> Path:
    """The bundle that holds the first config file. Without a workflow it is, as MONAI has it, the working directory."""
    return workflow.config_root_path.absolute().parent if workflow else Path()


def merged_config(workflow: ConfigWorkflow) -> dict[str, Any]:
    """Every id with its value, as the files and the command line have set it."""
    return {key: value for key, value in workflow.parser.get().items() if key != "_meta_"}


def print_errors_briefly() -> None:
    """Under `python -m monai.bundle`, end on a `UserError` with its message alone. Other programs are left as is."""
    if getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle":
        sys.excepthook = _print_error


def _print_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if cause := find_user_error(error):
        print(f"error: {cause}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
