"""A real server process on loopback, and a studies folder for it."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import requests
from monailabel.client import MONAILabelClient

from monai_ext.data.datalist import load_datalist

MODEL = "segclr_oct"


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def save_like(array, scan, path):
    image = nibabel.load(scan)
    nibabel.save(nibabel.Nifti1Image(array, image.affine, image.header, dtype=array.dtype), path)
    return str(path)


def fill_studies(folder, datalist):
    """Copy all scans of a list into `folder`, without labels, and return their entries by id."""
    folder.mkdir(exist_ok=True)
    entries = {entry.subject: entry for _, entry in load_datalist(datalist).entries()}
    for name, entry in entries.items():
        shutil.copy(entry.image, folder / f"{name}.nii.gz")
    return entries


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    studies: Path
    temporary: Path

    def client(self, name="grader"):
        return MONAILabelClient(self.url, str(self.studies.parent), name)

    def request(self, method, path, **arguments):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, **arguments)


@contextmanager
def running(model, studies, environment):
    """The server's working directory is `studies`' parent, and its temporary folder is `tmp` in there."""
    home = studies.parent
    (home / "tmp").mkdir(exist_ok=True)
    command = [sys.executable, "-m", "monai_ext.cli", "serve", "--model", model, "--studies", studies, "--port", "0"]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=home, stderr=log, env=environment | {"TMPDIR": str(home / "tmp")})

    def address():
        text = (home / "server.log").read_text()
        assert process.poll() is None, text
        return re.search(r"at (http://\S+)\n", text)

    try:
        yield Server(wait_for(address)[1], process, studies, home / "tmp")
    finally:
        process.terminate()
        process.wait(120)
