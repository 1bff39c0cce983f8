import json
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

from monai_ext import __version__
from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.locations import CONFIGS
from monai_ext.networks import UNet
from monai_ext.networks.folding import fold_batch_norm
from monai_ext.runs.files import describe_bundle
from monai_ext.runs.model import Model, read_json
from monai_ext.runs.trust import build_network

SOURCE = Path("model.json")
OURS = {"_target_": "monai_ext.networks.UNet", "out_channels": 2, "channels": [4, 8]}


def own_network(**arguments):
    return UNet(**arguments)


@pytest.mark.parametrize("target", ["UNet", "monai.networks.nets.UNet"])
def test_monais_networks_need_no_trust(target):
    sizes = {"spatial_dims": 2, "in_channels": 1, "out_channels": 3, "channels": [4, 8], "strides": [2]}
    assert build_network({"_target_": target} | sizes, (), SOURCE)(torch.rand(1, 1, 8, 8)).shape == (1, 3, 8, 8)


@pytest.mark.parametrize(
    "config",
    [
        {"_target_": "pathlib.Path.touch"},
        {"_target_": "torch.nn.Identity"},
        {"_target_": "SaveImage"},
        {"_target_": "monai_ext.networks.unet.torch.load"},
        {"_target_": "monai_ext.networks.unet.nn.Identity"},
        {"_target_": "monai.networks.nets.DenseNet121", "pretrained": True},
        {"_target_": ["monai_ext.networks.UNet"]},
        OURS | {"_mode_": "debug"},
        OURS | {"_debug_": True},
    ],
)
def test_nothing_else_is_built_without_trust(config):
    with pytest.raises(UserError, match=r"model\.json: .*(--trust|plain arguments)"):
        build_network(config, (), SOURCE)


def test_arguments_are_never_run(tmp_path):
    made = tmp_path / "made"
    for code in ({"_target_": "os.mkdir", "path": str(made)}, f"$__import__('os').mkdir({str(made)!r})"):
        with pytest.raises(UserError, match="do not suit"):
            build_network(OURS | {"dropout": code}, (), SOURCE)
    assert not made.exists()


def test_predict_builds_a_network_of_the_users_own_when_it_is_named(trained_run, tiny_list, tmp_path, capsys):
    run = shutil.copytree(trained_run, tmp_path / "run")
    description = json.loads((run / "configs/model.json").read_text())
    description["network"]["_target_"] = target = "tests.runs.test_model.own_network"
    (run / "configs/model.json").write_text(json.dumps(description))
    command = ["predict", str(load_datalist(tiny_list).test[0].image), f"--model={run}", f"--output_dir={tmp_path}/out"]
    assert main(command) == main([*command, "--trust", "another.Network"]) == 1
    assert target in capsys.readouterr().err
    assert main([*command, "--trust", target]) == 0


@pytest.mark.parametrize("norm", ["batch", "instance"])
def test_folding_batch_norm_changes_no_logit(norm):
    torch.manual_seed(0)
    network, images = UNet(out_channels=3, channels=(4, 8), norm=norm, patch=2), torch.rand(2, 1, 20, 30)
    for parameter in network.parameters():
        nn.init.normal_(parameter, 0.2, 0.3)
    network(3 * images)
    names = list(network.state_dict())
    folded = fold_batch_norm(network)
    torch.testing.assert_close(folded(images), network.eval()(images), rtol=1e-4, atol=1e-4)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in folded.modules())
    assert list(network.state_dict()) == names


def test_the_shipped_metadata_describes_this_release_and_the_starter_model():
    starter, shipped = Model(), read_json(CONFIGS / "metadata.json")
    assert shipped == describe_bundle(starter.classes, starter.outputs, starter.card["trained_on"])
    assert shipped["version"] == shipped["required_packages_version"]["segclr-oct"] == __version__
    assert __version__ in shipped["changelog"]
