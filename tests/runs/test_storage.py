from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.runs.storage import load_tensors, save_tensors


def test_no_damaged_byte_changes_what_is_loaded_unnoticed(tmp_path):
    path, content = tmp_path / "weights.pt", {"weight": torch.arange(6.0), "step": 3}
    save_tensors(content, path)
    whole = path.read_bytes()
    torch.testing.assert_close(load_tensors(path, ""), content)
    for index in range(len(whole)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x55]) + whole[index + 1 :])
        with suppress(UserError):
            torch.testing.assert_close(load_tensors(path, ""), content, rtol=0, atol=0)


def test_a_file_that_would_run_code_is_refused(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"weight": Touching()}, tmp_path / "weights.pt")
    with pytest.raises(UserError, match=r"not a file of weights\. Fix it\."):
        load_tensors(tmp_path / "weights.pt", "Fix it.")
    assert not (tmp_path / "touched").exists()


def test_writers_of_one_long_named_file_do_not_mix(tmp_path):
    path, texts = tmp_path / f"{'n' * 250}.txt", [letter * 100_000 for letter in "abcdefgh"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_text, [path] * len(texts), texts))
    assert path.read_text() in texts
    assert list(tmp_path.iterdir()) == [path]
