"""nnU-Net's 2D prediction. Run it with the Python of an environment that has `nnunetv2`.

`plan SCANS FOLDER` lets nnU-Net plan for the scans and stores that network, untrained, with a bias towards background.
`predict SCANS FOLDER` is the part to time: one fold, no mirroring.
"""

import json
import os
import sys
from pathlib import Path

import torch

DATASET = "Dataset001_OCT"


def plan(scans: list[Path], folder: Path) -> None:
    import nibabel
    import numpy as np
    from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprints, plan_experiments
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    raw = folder / "raw" / DATASET
    for path in (raw / "imagesTr", raw / "labelsTr", folder / "model" / "fold_0"):
        path.mkdir(parents=True)
    for index, scan in enumerate(scans):
        image = nibabel.load(scan)
        (raw / "imagesTr" / f"{index}_0000.nii.gz").symlink_to(scan.absolute())
        label = np.zeros(image.shape, np.uint8)
        label[:4, :4] = 1
        nibabel.save(nibabel.Nifti1Image(label, image.affine), raw / "labelsTr" / f"{index}.nii.gz")
    labels = {name: value for value, name in enumerate(["background", "IRF", "SRF", "PED", "SHRM"])}
    dataset = {"channel_names": {"0": "OCT"}, "labels": labels, "numTraining": len(scans), "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(dataset))
    extract_fingerprints([1], num_processes=1)
    plan_experiments([1])

    plans = json.loads((folder / "preprocessed" / DATASET / "nnUNetPlans.json").read_text())
    design = plans["configurations"]["2d"]["architecture"]
    arguments = design["network_class_name"], design["arch_kwargs"], design["_kw_requires_import"]
    network = get_network_from_plans(*arguments, 1, len(labels), deep_supervision=False)
    network.decoder.seg_layers[-1].bias.data[0] = 100
    checkpoint = {"network_weights": network.state_dict(), "trainer_name": "nnUNetTrainer"}
    checkpoint |= {"init_args": {"configuration": "2d"}, "inference_allowed_mirroring_axes": None}
    torch.save(checkpoint, folder / "model" / "fold_0" / "checkpoint_final.pth")
    (folder / "model" / "plans.json").write_text(json.dumps(plans))
    (folder / "model" / "dataset.json").write_text(json.dumps(dataset))


def predict(scans: list[Path], folder: Path) -> None:
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(
        use_mirroring=False, device=torch.device("cuda" if torch.cuda.is_available() else "cpu")
    )
    predictor.initialize_from_trained_model_folder(str(folder / "model"), (0,))
    (folder / "masks").mkdir()
    outputs = [str(folder / "masks" / str(index)) for index in range(len(scans))]
    predictor.predict_from_files([[str(scan)] for scan in scans], outputs)


if __name__ == "__main__":
    action, work = {"plan": plan, "predict": predict}[sys.argv[1]], Path(sys.argv[3])
    os.environ |= {f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")}
    action(sorted(Path(sys.argv[2]).glob("*.nii.gz")), work)
