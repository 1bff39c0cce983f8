import subprocess
import sys

from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist

COMMAND = """
import gc, sys
from monai_ext.cli import main
assert main(sys.argv[1:]) == 0 and gc.isenabled()
print("mlflow" in sys.modules)
import matplotlib, pydicom
"""
LOADING = """
import ctypes, gc, logging, os, sys, warnings
import monai, torch

def state():
    loggers = {name: logger for name, logger in logging.root.manager.loggerDict.items() if hasattr(logger, "level")}
    levels = {name: logger.level for name, logger in loggers.items() if logger.level}
    switches = torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.cudnn.allow_tf32, gc.get_freeze_count()
    return levels, logging.root.level, logging.root.handlers[:], sys.excepthook, dict(os.environ), sys.path[:], switches

def opened(name, *arguments, opening=ctypes.CDLL, **options):
    assert name is not None, "the allocator is being tuned"
    return opening(name, *arguments, **options)

before, ctypes.CDLL = state(), opened
import monai_ext
from monai_ext.bundle.pyfunc import _load_pyfunc
monai_ext.load(sys.argv[1]).predict(sys.argv[2])
_load_pyfunc(sys.argv[1])
assert state() == before, [(then, now) for then, now in zip(before, state()) if then != now]
"""


def test_loading_a_model_changes_nothing_in_the_callers_process(trained_run, tiny_list):
    subprocess.run([sys.executable, "-c", LOADING, trained_run, load_datalist(tiny_list).test[0].image], check=True)


def test_predict_starts_without_monais_extras(trained_run, tiny_list, tmp_path):
    predict = ["predict", str(load_datalist(tiny_list).test[0].image), "--model", str(trained_run), "--output_dir"]
    command = [sys.executable, "-c", COMMAND, *predict, tmp_path / "fresh"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1] == "False"
    assert main([*predict, str(tmp_path / "here")]) == 0
    assert (tmp_path / "fresh/volumes.csv").read_text() == (tmp_path / "here/volumes.csv").read_text()


def test_datalist_starts_without_pytorch(tiny_list, tmp_path):
    script = "import sys; from monai_ext.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    source = tiny_list.parent / "source"
    arguments = ["--images", source / "images", "--masks", source / "labels", "--output", tmp_path / "list.json"]
    subprocess.run([sys.executable, "-c", script, "datalist", *arguments, "--classes", "IRF,SRF,PED,SHRM"], check=True)
