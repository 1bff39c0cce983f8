"""Every workaround that MONAI Label 0.8.5 needs in order to load and to serve several clients."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from starlette.concurrency import run_in_threadpool

from monai_ext.errors import UserError

# MONAI Label imports these for DICOM-SEG and for its own mask writer, and this app calls neither. The first does not
# import beside pydicom 3, and the second takes 1.5 GB.
UNUSED = ("pydicom_seg", "itk")


def import_monai_label() -> None:
    """Load MONAI Label with empty modules in place of the `UNUSED` ones. No other library sees those."""
    import_module("monai")
    stand_ins = {name: ModuleType(name) for name in UNUSED if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_module("monailabel.endpoints.infer")
    except ModuleNotFoundError as error:
        raise UserError(
            f"Serving needs MONAI Label, and {error.name} is missing. Run `make serve`, or: "
            "pip install 'segclr-oct[label]' && pip install --no-deps monailabel==0.8.5"
        ) from error
    finally:
        for name in stand_ins:
            del sys.modules[name]


def register(app: Any) -> None:
    """Make `app` the one that MONAI Label's routes use. They would otherwise load a `main.py` from an app folder."""
    from monailabel.config import settings
    from monailabel.interfaces.utils.app import apps

    apps[settings.MONAI_LABEL_APP_DIR + settings.MONAI_LABEL_STUDIES] = app


def in_thread(endpoint: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """A route of MONAI Label, moved to a thread. They are `async` but block, so one request would stall all others."""

    @wraps(endpoint)
    async def run(**arguments: Any) -> Any:
        try:
            return await run_in_threadpool(lambda: asyncio.run(endpoint(**arguments)))  # type: ignore[arg-type]
        except Exception:
            # These tasks delete the uploads, and would run only after a success.
            if tasks := arguments.get("background_tasks"):
                await tasks()
            raise

    return run


class OneAtATime:
    """Calls the methods of an object under one lock. MONAI Label's datastore and sessions have none for threads."""

    def __init__(self, inner: object) -> None:
        self._inner = inner
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._lock:
                return getattr(self._inner, name)(*args, **kwargs)

        return call
