"""The page of a prediction folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

from monai_ext.engines.prediction import Prediction
from monai_ext.measure import etdrs
from monai_ext.reports import viewer
from monai_ext.reports.pages import write_page
from monai_ext.reports.predictions.records import Record, Records, has_result


def draw_pictures(prediction: Prediction, scan_count: int) -> Record:
    """What the page shows of a measured prediction, as JSON, if the folder holds `scan_count` scans."""
    return viewer.draw_scan(prediction.measurements, prediction.mask, viewer.scan_budget(scan_count))


def write_prediction_page(path: Path, records: Records, pictures_of: Callable[[Record], Record]) -> None:
    """`pictures_of` gives what `draw_pictures` returned for the scan of a record that has a result."""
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
            yield record | {"stamp": None} | viewer.within_budget(pictures_of(record), viewer.scan_budget(count))

    write_page(
        "predictions.html",
        path,
        count=count,
        class_names=list(class_names),
        models=list(models),
        failures=failures,
        sectors=etdrs.SECTORS,
        thickness_colours=viewer.THICKNESS_COLOURS,
        records=filter(has_result, records()),
        details=details(),
    )
