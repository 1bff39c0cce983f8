"""Handing the results of a `ScanSegmenter` to the reports, while the next scan is segmented."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ignite.engine import Engine, Events
from tqdm import tqdm

from monai_ext.engines.segmenter import describe_failure
from monai_ext.errors import raise_all
from monai_ext.ranks import rank, wait_for_all
from monai_ext.reports.evaluation import EvaluationReport, format_summary
from monai_ext.reports.predictions import PredictionFolder

LISTED_SKIPS = 10
SEEN = " (trained on)"


class ResultWriter(ABC):
    """Passes each output to `write` in a thread. One is in flight at most, so memory stays flat."""

    def attach(self, engine: Engine) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._bar = tqdm(total=engine.state.epoch_length, unit="scan", delay=2, leave=False, disable=None)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._submit)
        engine.add_event_handler(Events.COMPLETED, self._wait)
        engine.add_event_handler(Events.COMPLETED, self._bar.close)

    @abstractmethod
    def write(self, output: Mapping[str, Any]) -> None: ...

    def _submit(self, engine: Any) -> None:
        self._wait()
        self._writing = self._thread.submit(self.write, engine.state.output)
        self._bar.update()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()


class PredictionWriter(ResultWriter):
    """Fills a `PredictionFolder`. `finish` writes its tables and page, and then raises if any scan failed."""

    def __init__(self, *, results: PredictionFolder) -> None:
        self.results = results

    def write(self, output: Mapping[str, Any]) -> None:
        if "error" in output:
            return self.results.fail(output["path"], output["error"], refused=output.get("refused", False))
        try:
            return self.results.add(output["pred"])
        except Exception as error:
            return self.results.fail(output["path"], describe_failure(error, output["path"]))

    def finish(self) -> None:
        wait_for_all()
        if not rank():
            failures = self.results.finish()
            skipped = list(self.results.skipped.values())
            for message in skipped[:LISTED_SKIPS]:
                print(f"Skipped {message}", file=sys.stderr)
            if len(skipped) > LISTED_SKIPS:
                print(f"Skipped {len(skipped) - LISTED_SKIPS} more, which scans.csv names.", file=sys.stderr)
            counts = ", ".join(f"{count} {status}" for status, count in self.results.statuses.items())
            page = self.results.folder / "report.html"
            print(f"Scans: {counts}. Open {page}; masks and tables lie beside it.", file=sys.stderr)
            raise_all(failures)


class EvaluationWriter(ResultWriter):
    """Fills an `EvaluationReport`. If any scan failed, `finish` raises instead: figures of the rest would mislead.

    Args:
        seen_apart: whether scans that the model has `seen` in training form a domain of their own, and so stay out of
            their domain's figures. They are named either way.
    """

    def __init__(self, *, report: EvaluationReport, notes: Sequence[str] = (), seen_apart: bool = True) -> None:
        self.report, self.notes, self.seen_apart = report, list(notes), seen_apart
        self.problems: list[str] = []
        self.seen: list[str] = []

    def write(self, output: Mapping[str, Any]) -> None:
        if "error" in output:
            self.problems.append(output["error"])
            return
        entry, domain = output["entry"], output["entry"].domain
        if output.get("seen"):
            self.seen.append(str(entry.image))
            if self.seen_apart:
                domain += SEEN
        scan = output["image"], output["pred"].mask, output["label"], output["other_labels"]
        self.report.add(
            *scan, subject=entry.subject, domain=domain, ungraded_classes=output.get("ungraded_classes", ())
        )

    def finish(self) -> None:
        raise_all(self.problems)
        if self.seen:
            outcome = "Scored apart" if self.seen_apart else "Scored too high"
            self.notes.append(f"{outcome}, since the model has seen them in training: {', '.join(self.seen)}.")
        print("\n".join([format_summary(self.report.finish(seen=self.seen, notes=self.notes)), *self.notes]))
        print(f"Open {self.report.output_dir / 'report.html'}", file=sys.stderr)
