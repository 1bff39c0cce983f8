"""The page of a prediction folder."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from monai_ext.engines.prediction import Prediction
from monai_ext.files import write_text
from monai_ext.measure import etdrs
from monai_ext.reports import viewer
from monai_ext.reports.pages import write_page
from monai_ext.reports.predictions.own_files import read_stored
from monai_ext.reports.predictions.records import Record, Records, has_result


def save_pictures(prediction: Prediction, folder: Path, name: str, scan_count: int) -> None:
    """Keep what the page shows of a measured prediction, if the folder holds `scan_count` scans."""
    drawn = viewer.draw_scan(prediction.measurements, prediction.mask, viewer.scan_budget(scan_count))
    write_text(_pictures_path(folder, name), json.dumps(drawn))


def has_pictures(folder: Path, name: str) -> bool:
    return _pictures_path(folder, name).exists()


def _pictures_path(folder: Path, name: str) -> Path:
    return folder / ".records" / f"{name}.pictures.json"


def write_report(folder: Path, records: Records, to_label: Sequence[Record]) -> None:
    """Write `report.html`."""
    count, failures = 0, []
    class_names: dict[str, None] = {}
    models: dict[str, None] = {}
    for record in records():
        if has_result(record):
            count += 1
            class_names |= dict.fromkeys(figures["class"] for figures in record["classes"])
            models[record["model"]] = None
        else:
            failures += [finding["text"] for finding in record["findings"]]

    def details() -> Iterator[Record]:
        for record in filter(has_result, records()):
            pictures = read_stored(_pictures_path(folder, record["name"])) or {"maps": None, "pictures": []}
            yield record | {"stamp": None} | viewer.within_budget(pictures, viewer.scan_budget(count))

    write_page(
        "predictions.html",
        folder / "report.html",
        count=count,
        class_names=list(class_names),
        models=list(models),
        failures=failures,
        sectors=etdrs.SECTORS,
        thickness_colours=viewer.THICKNESS_COLOURS,
        records=filter(has_result, records()),
        details=details(),
    )
