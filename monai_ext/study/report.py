"""The page, the CSV tables and the terminal table of a study."""

import json
from collections.abc import Sequence
from pathlib import Path

from monai_ext.reports.pages import write_page
from monai_ext.reports.pictures import class_colour
from monai_ext.reports.tables import write_csv
from monai_ext.study.comparison import Row, class_names, comparison_rows, group_results, run_rows
from monai_ext.study.data import StudyData
from monai_ext.study.folder import StudyFolder
from monai_ext.study.plan import Run
from monai_ext.study.plots import label_curves, project
from monai_ext.study.results import read_result
from monai_ext.study.verdict import judge

PAGE, TABLE, RUN_TABLE = "report.html", "results.csv", "runs.csv"
CAUTIONS = {
    "test": "Choosing a recipe by these scans spends them: the winner's score is too high an estimate of how it will "
    "do. Report its score on scans that took no part in the choice.",
    "validation": "These scans chose each run's best epoch, so their scores are too high.",
}
SEEN_IN_TRAINING = "Some recipes train on these scans or their labels, so their scores are too high."


class StudyReport:
    """All runs in a study's folder, as they are now."""

    def __init__(self, folder: StudyFolder, data: StudyData, reference: str) -> None:
        self.root, self.data, self.reference = folder.root, data, reference
        runs = folder.runs()
        self.results = [result for run in runs if (result := read_result(folder, run, data))]
        scored = {result.run.name for result in self.results}
        self.failed = {run.name: run.failure for run in runs if run.failure and run.name not in scored}
        self.unfinished = [run.name for run in runs if not run.failure and run.name not in scored]
        self.left_out = folder.left_out()

        self.groups = group_results(self.results)
        self.domains = self.results[0].summary["domains"] if self.results else {}
        self.classes = class_names(self.results[0]) if self.results else []
        self.roles = {name: data.role(name) for name in sorted(self.domains, key=data.role, reverse=True)}
        self.rows = list(comparison_rows(self.groups, self.roles, reference))
        targets = [domain for domain, role in self.roles.items() if role == "target"]
        self.verdicts = [verdict for domain in targets or self.roles if (verdict := judge(self.groups, domain))]
        self.cautions = [CAUTIONS.get(data.section, SEEN_IN_TRAINING)]
        if self.results and not targets:
            self.cautions.append(
                f"The {data.section} section has no labelled scan of a target domain, so these scores do not tell how "
                "a recipe does on another device."
            )

    def write(self) -> list[Path]:
        """Write the page and the tables, and return their paths."""
        by_run = [row for result in self.results for row in run_rows(result, self.roles)]
        for name, rows in {TABLE: self.rows, RUN_TABLE: by_run}.items():
            write_csv(self.root / name, list(rows[0]) if rows else ["recipe"], rows)

        # One order for all tables: by Dice on the first domain, which is a target if there is one.
        headline = [row for row in self.rows if row["class"] == self.classes[0]]
        first = [row for row in headline if row["domain"] == headline[0]["domain"] and row["label_share"] == 1]
        order = [
            row["recipe"] for row in sorted(first, key=lambda row: (row["uses_target_labels"], -(row["dice"] or 0)))
        ]
        groups = {group.run.recipe: group for group in self.groups if group.run.share == 1}
        samples = {recipe: groups[recipe].results[0].samples() for recipe in order}
        curves = {domain: label_curves([row for row in headline if row["domain"] == domain]) for domain in self.roles}
        base = groups.get(self.reference) or next(iter(groups.values()), None)
        write_page(
            "study.html",
            self.root / PAGE,
            study=self,
            groups={recipe: groups[recipe] for recipe in order},
            cells={(row["recipe"], row["domain"], row["class"]): row for row in self.rows if row["label_share"] == 1},
            curves={domain: curve for domain, curve in curves.items() if curve},
            pictures={recipe: sample["pictures"] for recipe, sample in samples.items()},
            embeddings={recipe: project(s["embeddings"]) for recipe, s in samples.items() if s["embeddings"]},
            base=base,
            differences={recipe: _differences(groups[recipe].run, base.run) for recipe in order} if base else {},
            colours={name: class_colour(index) for index, name in self.data.listed.classes.foreground.items()},
        )
        return [self.root / name for name in (PAGE, TABLE, RUN_TABLE)]

    def __str__(self) -> str:
        """The headline of each recipe, share and domain, and the verdicts."""
        lines = [
            ["domain", "recipe", "labels", "seeds", "Dice", "SD", f"from {self.reference}", "pooled", "UVD", "min"]
        ]
        for domain in self.roles:
            lines += [_line(row) for row in self.rows if (row["domain"], row["class"]) == (domain, self.classes[0])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines] if self.rows else []
        notes = [" ".join([f"{verdict.domain}:", verdict.answer, *verdict.reasons]) for verdict in self.verdicts]
        notes += self.cautions if self.rows else []
        notes += [f"Left out {name}: {reason}" for name, reason in self.left_out.items()]
        notes += [f"Failed {name}: {cause}" for name, cause in self.failed.items()]
        notes += [f"Not finished: {', '.join(self.unfinished)}"] if self.unfinished else []
        return "\n".join([*table, "", *notes])


def _line(row: Row) -> list[str]:
    def text(pattern: str, *keys: str) -> str:
        return "" if row[keys[0]] is None else pattern.format(*(row[key] for key in keys))

    interval = text(" ({:+.3f} to {:+.3f})", "dice_difference_low", "dice_difference_high")
    cells = [
        *(f"{row['domain']} ({row['role']})", row["recipe"]),
        *("target" if row["uses_target_labels"] else f"{100 * row['label_share']:g}%", str(row["seeds"])),
        *(text("{:.3f}", "dice"), text("{:.3f}", "dice_sd"), text("{:+.3f}", "dice_difference") + interval),
        text("{:.3f}", "pooled_dice"),
        ", ".join(filter(None, [text("{:.1f} nL", "uvd_nl"), text("{:.4f} mm2", "uvd_mm2")])),
        text("{:.1f}", "minutes"),
    ]
    return [cell or "-" for cell in cells]


def _differences(run: Run, base: Run) -> Sequence[str]:
    """The top-level settings in which `run` differs from `base`, with their values unless they are components."""
    ours, theirs = run.settings, base.settings
    keys = dict.fromkeys(key.partition("::")[0] for key in ours | theirs if ours.get(key) != theirs.get(key))
    return [f"{key} = {json.dumps(ours[key])}" if key in ours else key for key in keys]
