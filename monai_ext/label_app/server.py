"""Starting and ending the server."""

import signal
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from monai_ext.errors import UserError
from monai_ext.given_spacing import GivenSpacing
from monai_ext.label_app.app import FluidApp
from monai_ext.label_app.compat import register
from monai_ext.label_app.routes import build_api
from monai_ext.label_app.served_model import ServedModel
from monai_ext.locations import DEFAULT_RECIPE


def serve(
    model: Path | None,
    studies: Path,
    *,
    output_dir: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Sequence[str] = (),
    spacing: GivenSpacing | None = None,
    subject_pattern: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    trust: Sequence[str] = (),
    recipe: str = DEFAULT_RECIPE,
) -> None:
    """Serve a run, or else the starter model, until Ctrl-C or SIGTERM.

    Rounds of training go into `output_dir`, by default `studies/runs`.
    """
    if not studies.is_dir():
        raise UserError(f"{studies}: is not a folder. Give the folder that holds the scans as --studies.")
    studies = studies.resolve()
    served = ServedModel(
        model,
        (output_dir or studies / "runs").resolve(),
        device=device,
        precision=precision,
        trust=trust,
        recipe=recipe,
    )
    with (
        _listen(host, port) as listener,
        _claimed(studies),
        _claimed(served.folder),
        tempfile.TemporaryDirectory(prefix="segclr-oct-") as scratch,
    ):
        app = FluidApp(served, studies, Path(scratch), spacing, subject_pattern)
        register(app)
        server = uvicorn.Server(uvicorn.Config(build_api([host, *allow_host]), log_level="warning"))
        # uvicorn raises a signal again once it has closed; as an exception, it lets the rest be tidied.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                _announce(app, listener)
                server.run([listener])
        finally:
            app.trainer.stop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host.") from error


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".server.lock", blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{folder}: another server is using it. Stop that one, or choose another folder.") from error
    except OSError as error:
        raise UserError(f"{folder}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


def _announce(app: FluidApp, listener: socket.socket) -> None:
    address, port = listener.getsockname()[:2]
    if not ip_address(address).is_loopback:
        print("Warning: there is no login. Whoever reaches this port can read the scans and train.", file=sys.stderr)
    if not (scans := len(app.datastore().list_images())):
        print(f"Note: {app.studies} holds no scan yet.", file=sys.stderr)
    for entry in app.datastore().left_out():
        print(entry, file=sys.stderr)
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    print(f"Serving {app.served.name} with {scans} scans at {url}", file=sys.stderr, flush=True)
