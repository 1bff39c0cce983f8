"""Fit the weights in `monai_ext/measure/fovea.py` to simulated eyes: python -m benchmarks.fovea_weights

Each eye is seen whole, as a five-line raster, and in two crops that may miss the fovea. Every third is segmented by
the starter model, so that the weights allow for its faults; the others come with their true surfaces.
"""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.crops import cropped, measure
from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.api.predictor import Predictor
from monai_ext.classes import LESIONS
from monai_ext.engines import Prediction
from monai_ext.measure.fovea import CUE_WEIGHTS
from monai_ext.measure.fovea_cues import STEP_MM
from monai_ext.simulation import random_eye, scan_eye

EYES = 144
FIRST_SEED = 5000
DISEASES = ("oedema", "oedema", "oedema", "detachment", "neovascular", "drusen", "healthy", None)
SHAPE = (160, 200, 25)
TRUTH_BLUR_MM = 0.07
WEIGHT_DECAY = 0.002


def examples() -> Iterator[tuple[torch.Tensor, torch.Tensor | None]]:
    """The (place, cue) values of a view, and the cues at its fovea if it holds that."""
    rng, predictor = np.random.default_rng(0), Predictor()
    for number in range(EYES):
        eye = random_eye(FIRST_SEED + number, DISEASES[number % 8], fovea=tuple(rng.uniform(-0.6, 0.6, 2)))
        scan = scan_eye(eye, ("source", "target")[number // 8 % 2], shape=SHAPE)
        whole = Prediction(scan.volume, LESIONS, scan.label, Surfaces(scan.ilm, scan.bruch))
        if number % 3 == 0:
            whole = predictor.inferer(scan.volume, predictor.network)
        line, left, top = round(scan.fovea[1]) + rng.integers(-1, 2), rng.integers(80), rng.integers(13)
        for ascans, bscans in (
            (slice(0, 160), slice(0, 25)),
            (slice(0, 160), slice(line - 2, line + 3)),
            (slice(left, left + 80), slice(top, top + 12)),
            (slice(0, 53) if left % 2 else slice(107, 160), slice(top, top + 12)),
        ):
            view = cropped(whole, ascans, bscans)
            measured = measure(view, fovea=(0, 0))
            cues, (lateral, _, gap) = measured.fovea_cues(view.surfaces), view.volume.spacing
            x = (scan.fovea[0] - (ascans.start + ascans.stop - 1) / 2) * lateral
            y = (scan.fovea[1] - (bscans.start + bscans.stop - 1) / 2) * gap
            # Every second place is enough here.
            distances = np.hypot(cues.y[::2, None] - y, cues.x[::2] - x).ravel()
            values = np.stack([cues.values[name][::2, ::2].ravel() for name in CUE_WEIGHTS], axis=1)
            truth = None
            if distances.min() < 2 * STEP_MM:
                truth = torch.tensor(np.average(values, 0, np.exp(-(distances**2) / (2 * TRUTH_BLUR_MM**2))))
            yield torch.tensor(values), truth


def main() -> None:
    views = list(examples())
    weights = torch.zeros(len(CUE_WEIGHTS), dtype=torch.float64, requires_grad=True)
    absent = torch.zeros((), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, absent], max_iter=40, line_search_fn="strong_wolfe")

    def negative_log_likelihood() -> torch.Tensor:
        optimizer.zero_grad()
        loss = WEIGHT_DECAY / 2 * weights @ weights
        for values, truth in views:
            everywhere = torch.logaddexp((values @ weights).logsumexp(0) + 2 * np.log(2 * STEP_MM), absent)
            loss = loss + (everywhere - (absent if truth is None else truth @ weights)) / len(views)
        loss.backward()
        return loss

    optimizer.step(negative_log_likelihood)
    print("CUE_WEIGHTS =", {name: round(weight, 1) for name, weight in zip(CUE_WEIGHTS, weights.tolist(), strict=True)})
    print(f"ABSENT = {absent.item():.1f}")


if __name__ == "__main__":
    main()
