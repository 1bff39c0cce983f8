"""From a path to the reader of its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.io import nifti
from monai_ext.io.stored import BadFile, Stored


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except BadFile as error:
        raise UserError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise UserError(f"{path}: does not exist. Check the path.") from None
    except Exception as error:
        raise UserError(f"{path}: is damaged or truncated. Copy or export it again.") from error


def load(path: Path) -> Stored:
    return nifti.read(path)
