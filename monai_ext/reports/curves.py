"""The picture of a training run's progress."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from monai_ext.files import atomic_path


def draw_curves(rows: Sequence[Mapping[str, float]], path: Path) -> None:
    """Plot each loss term, and beside them each validation score and accuracy, over the steps."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8))
    losses, scores = figure.subplots(1, 2, gridspec_kw={"left": 0.06, "right": 0.98, "bottom": 0.13, "top": 0.9})
    names = dict.fromkeys(name for row in rows for name in row if name not in ("step", "time", "elapsed", "loss"))
    for name in names:
        steps, values = zip(*((row["step"], row[name]) for row in rows if name in row), strict=True)
        if name == "val_dice":
            scores.plot(steps, values, "k.-", label="mean", zorder=3)
        elif name.startswith("val_dice_"):
            scores.plot(steps, values, ".-", linewidth=1, label=name.replace("val_dice_", "class "))
        elif "accuracy" in name:
            scores.plot(steps, values, ":", label=name.replace("_", " "))
        else:
            losses.plot(steps, values, label=name.replace("_", " "))
    losses.set(title="Loss terms, before their weights", xlabel="step")
    paired = any("accuracy" in name for name in names)
    title = "Validation Dice and pair accuracy" if paired else "Dice on the validation scans"
    scores.set(title=title, xlabel="step", ylim=(0, 1))
    for axes in (losses, scores):
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=100)
