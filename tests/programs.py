"""The programs that tests need besides Python's packages."""

import shutil

import pytest

INSTALL = "sudo apt-get install chromium chromium-driver dicom3tools fonts-dejavu-core poppler-utils"


def program(*names):
    """The path of the first of `names` that is installed. Without any, the test fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    return pytest.fail(f"{names[0]} is not installed. On Debian, run: {INSTALL}", pytrace=False)
