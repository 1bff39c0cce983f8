"""What the page shows of each eye's visits."""

from pathlib import Path
from typing import Any

from monai_ext.measure.changes import Course, Step
from monai_ext.reports.predictions.picture_files import address, write_pictures
from monai_ext.reports.predictions.pictures import map_grid, packed_heights, packed_map
from monai_ext.reports.predictions.study import Study
from monai_ext.volume import UM_PER_MM

_EYES = "eyes"
_OF_SCAN = (
    "cst_change_um",
    "cst_change_within_repeatability",
    "cst_change_previous_um",
    "cst_change_previous_within_repeatability",
    "shared_area_mm2",
)
_OF_CLASS = (
    "class",
    "change_nl",
    "change_within_repeatability",
    "change_previous_nl",
    "change_previous_within_repeatability",
)


def draw_eyes(folder: Path, study: Study) -> dict[str, dict[str, Any]]:
    """Write a file with the change maps of each eye, and return the eyes' figures by the names of those files."""
    listed = {(visits[0].subject, visits[0].laterality): visits for visits in study.visits.by_eye}
    eyes = {}
    for number, course in enumerate(study.courses()):
        name = f"{_EYES}/{number}"
        write_pictures(folder, name, [_draw_change(step) for step in course.steps])
        seen = {step.visit.number for step in course.steps}
        missed = [visit.label for visit in listed[course.subject, course.laterality] if visit.number not in seen]
        eyes[name] = _figures(course) | {"missed": list(dict.fromkeys(missed)), "pictures": address(name)}
    return eyes


def _figures(course: Course) -> dict[str, Any]:
    steps = [
        {
            "image": str(step.scan),
            "first_image": step.first_scan and str(step.first_scan),
            "label": step.visit.label,
            "number": step.visit.number,
            "days": step.days,
            "notes": step.notes,
            **{column: step.rows[0][column] for column in _OF_SCAN},
            "classes": [{column: row[column] for column in _OF_CLASS} for row in step.rows],
        }
        for step in course.steps
    ]
    return {"subject": course.subject, "laterality": course.laterality, "steps": steps}


def _draw_change(step: Step) -> dict[str, Any] | None:
    """The change since the first visit, on the later scan's grid."""
    change, en_face = step.change, step.maps.en_face
    if change is None or en_face is None:
        return None
    return map_grid(en_face.x_edges, en_face.y, en_face.y_edges) | {
        "ascans": [0, len(en_face.x)],
        "thickness": packed_map(change.thickness * UM_PER_MM),
        "heights": packed_heights(change.heights * UM_PER_MM),
        "first_bscans": step.first_bscans,
    }
