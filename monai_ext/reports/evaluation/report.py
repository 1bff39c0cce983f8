"""The outputs of an evaluation: a summary, three tables and a page."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from monai_ext.classes import Classes
from monai_ext.data.entries import DataList
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.metrics import compare_graders, count_overlap, graded_bscans
from monai_ext.reports.evaluation.examples import Examples
from monai_ext.reports.evaluation.scores import Row, ScoredVolume, bscan_rows, domain_summary, volume_summary
from monai_ext.reports.own_files import keeping_changes
from monai_ext.reports.pages import write_page
from monai_ext.reports.pages.viewer import legend
from monai_ext.reports.tables import write_csv
from monai_ext.volume import Volume

NO_DOMAIN = "unspecified"
OUTPUTS = ("domains.csv", "volumes.csv", "bscans.csv", "report.html", "summary.json")
LEDGER = ".written.json"


class EvaluationReport:
    """Scores volumes one at a time and keeps only their counts and a bounded number of B-scans to show.

    Args:
        model: its `Model.card`.
        datalist: the list whose `section` is scored. The page names them, and what each domain is to the list.
    """

    def __init__(
        self,
        output_dir: Path | str,
        classes: Classes,
        *,
        model: Mapping[str, str] | None = None,
        datalist: DataList | None = None,
        section: str = "test",
    ) -> None:
        self.output_dir = Path(output_dir)
        if (self.output_dir / ".records").exists():
            raise UserError(f"{output_dir}: holds predictions, whose table would be lost. Choose another output_dir.")
        self.classes = classes
        self._model, self._datalist, self._section = model, datalist, section
        self._scans: list[ScoredVolume] = []
        self._examples: defaultdict[str, Examples] = defaultdict(Examples)

    def add(
        self,
        volume: Volume,
        prediction: np.ndarray,
        label: np.ndarray,
        other_labels: Sequence[np.ndarray] = (),
        *,
        subject: str | None = None,
        domain: str | None = None,
        ungraded_classes: Sequence[str] = (),
    ) -> None:
        """Score one volume.

        Args:
            volume: the scan.
            prediction: uint8 class indices on the volume's grid. B-scans that `label` leaves ungraded are not read.
            label: the truth, likewise; it may hold `IGNORE`.
            other_labels: those of further graders.
            subject: what the intervals resample. Without it, the scan is a subject of its own.
            domain: the device or site under which the scan is reported.
            ungraded_classes: the names of those that `label` does not mark. No mask may hold them.
        """
        for mask in (prediction, label, *other_labels):
            if mask.shape != volume.voxels.shape:
                raise UserError(
                    f"{volume.path}: a mask has shape {mask.shape}, but the scan has {volume.voxels.shape}. "
                    "Give masks on the scan's own grid."
                )
        count = len(self.classes)
        scan = ScoredVolume(
            image=str(volume.path),
            subject=subject or str(volume.path),
            domain=domain or NO_DOMAIN,
            graded=graded_bscans(label) if len(ungraded_classes) < count - 1 else np.array([], int),
            counts=count_overlap(prediction, label, count),
            graders=compare_graders(prediction, [label, *other_labels], count) if len(other_labels) else None,
            pixel_area=volume.spacing.lateral * volume.spacing.axial,
            widths=volume.bscan_widths,
            ungraded_classes=tuple(ungraded_classes),
        )
        self._scans.append(scan)
        self._examples[scan.domain].add(scan, volume, prediction, label)

    def finish(self, *, seen: Sequence[str] = (), notes: Sequence[str] = ()) -> Row:
        """Write the `OUTPUTS`, and return the summary. A file of the user's under such a name is renamed.

        `summary.json` comes last, so a new folder that holds it is complete. `seen` has the scans that the model was
        trained on, and `notes` sentences that a reader needs.
        """
        names = list(self.classes.foreground.values())
        graded = [scan for scan in self._scans if len(scan.graded)]
        volumes = [volume_summary(scan, names) for scan in graded]
        if not volumes:
            raise UserError("There is nothing to evaluate: no scan has a graded B-scan. Choose a section with labels.")
        domains = {
            domain: domain_summary([volume for volume in volumes if volume["domain"] == domain], names)
            for domain in sorted({volume["domain"] for volume in volumes})
        }
        summary = {
            "classes": names,
            "domains": domains,
            "volumes": volumes,
            "ungraded": [scan.image for scan in self._scans if not len(scan.graded)],
            "seen": list(seen),
            "notes": list(notes),
        }

        with keeping_changes((self.output_dir / name for name in OUTPUTS), self.output_dir / LEDGER):
            self._write(summary, graded)
        return summary

    def _write(self, summary: Row, graded: Sequence[ScoredVolume]) -> None:
        names, domains, volumes = summary["classes"], summary["domains"], summary["volumes"]
        self._write_by_class("domains.csv", ({"domain": name} | domain for name, domain in domains.items()))
        self._write_by_class("volumes.csv", volumes)
        columns = dict.fromkeys([*next(bscan_rows(graded[0], names)), "within_dice", "within_uvd"])
        write_csv(
            self.output_dir / "bscans.csv", list(columns), (row for scan in graded for row in bscan_rows(scan, names))
        )
        write_page(
            "evaluation.html",
            self.output_dir / "report.html",
            **summary,
            examples={domain: self._examples[domain].chosen() for domain in domains},
            legend=legend(self.classes),
            model=self._model,
            datalist=self._datalist,
            section=self._section,
            roles=_roles(self._datalist) if self._datalist else {},
            short_names=_short_names([scan.image for scan in self._scans]),
        )
        write_text(self.output_dir / "summary.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")

    def _write_by_class(self, name: str, groups: Iterable[Row]) -> None:
        """A row for each domain or volume and class, led by the fields that describe the domain or volume."""
        leading = ("image", "subject", "domain", "volumes", "subjects", "bscans", "graded_bscans")
        rows = [
            {key: group[key] for key in leading if key in group} | {"class": class_name} | figures
            for group in groups
            for class_name, figures in group["classes"].items()
        ]
        write_csv(self.output_dir / name, list(dict.fromkeys(key for row in rows for key in row)), rows)


def format_summary(summary: Mapping) -> str:
    """A table for the terminal, with a line for each domain and class."""
    lines = [["domain", "class", "volumes", "Dice", "95% interval", "pooled", "UVD", "FP on empty"]]
    notes = []
    for name, domain in summary["domains"].items():
        for class_name, row in domain["classes"].items():
            false_positives = f"{row['empty_volumes_with_fp']} of {row['empty_volumes']}"
            if row["empty_volumes_with_fp"]:
                false_positives += f", {_size(row, 'empty_fp')}"
            lines.append(
                [
                    name,
                    class_name,
                    f"{row['volumes_with_class']} of {domain['volumes']}",
                    _dice(row["dice"]),
                    "-" if row["dice_low"] is None else f"{row['dice_low']:.3f} to {row['dice_high']:.3f}",
                    _dice(row["pooled_dice"]),
                    _size(row, "uvd"),
                    false_positives if row["empty_volumes"] else "-",
                ]
            )
        if "grader_cases" in domain:
            notes.append(
                f"{name}: within inter-grader variability in {domain['within_dice']:.0%} (Dice) "
                f"and {domain['within_uvd']:.0%} (UVD) of {domain['grader_cases']} cases"
            )
    if summary["ungraded"]:
        notes.append(f"Scans left out because nothing in them is graded: {len(summary['ungraded'])}")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in lines]
    return "\n".join(table + notes)


def _dice(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _size(row: Row, key: str) -> str:
    formats = {f"{key}_nl": "{:.1f} nL", f"{key}_mm2": "{:.4f} mm2"}
    return ", ".join(text.format(row[name]) for name, text in formats.items() if row[name] is not None)


def _roles(datalist: DataList) -> dict[str, str]:
    """Whether a model that trains on the list sees each domain `labelled` or `unlabelled`, if it sees it at all."""
    roles = {entry.domain: "unlabelled" for entry in datalist.unlabeled}
    return roles | {entry.domain: "labelled" for entry in datalist.training}


def _short_names(images: Sequence[str]) -> dict[str, str]:
    """Paths without the folders that all of them share. A file name alone may be the same for every scan."""
    shared = set.intersection(*(set(Path(image).parents) for image in images))
    root = max(shared, key=lambda folder: len(folder.parts), default=None)
    return {image: str(Path(image).relative_to(root)) if root else image for image in images}
