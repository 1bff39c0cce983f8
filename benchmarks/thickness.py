"""The figures of docs/measure.md and docs/visits.md: python -m benchmarks.thickness REAL_DATA [--model RUN]

REAL_DATA holds `volumes/` (Heidelberg XML exports), `screening/` (B-scans by diagnosis) and the two cross-device lists.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import ndimage

from benchmarks.crops import cropped, measure
from monai_ext.api.predictor import Predictor
from monai_ext.data.datalist import load_datalist
from monai_ext.engines import Prediction
from monai_ext.errors import UserError
from monai_ext.measure import repeatability
from monai_ext.measure.comparison import Result, compare
from monai_ext.measure.en_face import EnFace
from monai_ext.measure.eyes import Eye
from monai_ext.measure.maps import ScanMaps
from monai_ext.measure.measurements import Measurements
from monai_ext.measure.visits import Visit
from monai_ext.simulation import random_eye, scan_eye

SIDES = {"S": "superior", "N": "nasal", "I": "inferior", "T": "temporal"}
RINGS = {"1": "inner", "2": "outer"}
CROPS = 8
SIMULATED = {"oedema": 24, "detachment": 12}
SHAPE = (256, 240, 25)
AREA_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02)
EVERYTHING = slice(None)

Pair = tuple[Measurements, Measurements]


def device_thickness(export: Path) -> dict[str, float]:
    """In um by column, as the device measured it."""
    text = next(export.glob("*.xml")).read_text(encoding="utf-8-sig", errors="replace")
    sectors = {}
    for zone in ElementTree.fromstring(text).iterfind(".//ThicknessGrid/Zone"):
        side, ring = zone.findtext("Name", "")
        column = "cst_um" if side == "C" else f"thickness_{RINGS[ring]}_{SIDES[side]}_um"
        sectors[column] = 1000 * float(zone.findtext("AvgThickness", ""))
    return sectors


def report_thickness(dense: dict[Path, Prediction]) -> None:
    print("Thickness less the device's, in um, with the grid on the scan's centre")
    errors = []
    for export, prediction in dense.items():
        figures = measure(prediction, EnFace.of(prediction.volume).indices(0, 0)).of_scan()
        own = {column: (figures[column] or np.nan) - um for column, um in device_thickness(export).items()}
        print(f"  {export.name}: centre {own['cst_um']:+.0f}, all {np.round(sorted(own.values()))}")
        errors += own.values()
    sizes = np.abs(errors)
    print(f"  {len(sizes)} sectors: mean size {sizes.mean():.1f}, worst {sizes.max():.1f}, bias {np.mean(errors):+.1f}")


def bottom_of_pit(prediction: Prediction) -> tuple[float, float]:
    """The (A-scan, B-scan) within 0.5 mm of the centre where the retina above any lesion is thinnest."""
    measured, places = prediction.measurements, EnFace.of(prediction.volume)
    lateral, _, gap = prediction.volume.spacing
    tissue = np.nan_to_num(measured.thickness - measured.heights.sum(axis=0), nan=1)
    smooth = ndimage.gaussian_filter(tissue, (0.12 / gap, 0.12 / lateral))
    smooth[np.hypot(places.y[:, None], places.x) > 0.5] = np.inf
    bscan, ascan = ndimage.center_of_mass(np.maximum(smooth.min() + 0.01 - smooth, 0))
    return ascan, bscan


def fovea_error(measured: Measurements, ascan: float, bscan: float) -> float:
    """From the grid's centre in mm, wherever that was put."""
    return float(np.hypot(*measured.en_face.place(ascan, bscan)))


def is_unmarked(measured: Measurements) -> bool:
    return not any(finding.reason.startswith("fovea") for finding in measured.findings())


def report_real_fovea(predictor: Predictor, dense: dict[Path, Prediction]) -> None:
    print("Fovea, in mm from the bottom of the pit. Each side of a crop lies 0.2 to 3 mm from it")
    rng = np.random.default_rng(0)
    for export, prediction in dense.items():
        (ascan, bscan), (lateral, _, gap) = bottom_of_pit(prediction), prediction.volume.spacing
        errors, found = [], 0
        for left, right, top, bottom in rng.uniform(0.2, 3, (CROPS, 4)):
            ascans = slice(max(0, round(ascan - left / lateral)), round(ascan + right / lateral) + 1)
            bscans = slice(max(0, round(bscan - top / gap)), round(bscan + bottom / gap) + 1)
            measured = predictor.run(cropped(prediction, ascans, bscans).volume).measurements
            errors.append(fovea_error(measured, ascan - ascans.start, bscan - bscans.start))
            found += is_unmarked(measured)
        beside = [slice(0, round(ascan - 0.6 / lateral)), slice(round(ascan + 0.6 / lateral), None)]
        missed = sum(not is_unmarked(measure(cropped(prediction, ascans, EVERYTHING))) for ascans in beside)
        whole = fovea_error(prediction.measurements, ascan, bscan)
        print(f"  {export.name}: whole {whole:.3f}; crops found {found} of {CROPS}, worst {max(errors):.3f};", end=" ")
        print(f"crops without it marked {missed} of {len(beside)}")


def report_simulated_fovea(predictor: Predictor) -> dict[bool, list[Pair]]:
    """Also scans every second eye again, with other noise and a raster that is shifted by some 0.2 mm.

    Returns those pairs, by whether both scans are `ok`.
    """
    print("Fovea in simulated eyes, which lies up to 0.6 mm off the centre either way (synthetic)")
    rng, pairs = np.random.default_rng(0), {True: [], False: []}
    for disease, count in SIMULATED.items():
        errors, is_sure = [], []
        for seed in range(count):
            eye = random_eye(seed, disease, fovea=tuple(rng.uniform(-0.6, 0.6, 2)))
            device = ("source", "target")[seed // 2 % 2]
            scan = scan_eye(eye, device, shape=SHAPE)
            first = predictor.run(scan.volume)
            measured = first.measurements
            errors.append(fovea_error(measured, *scan.fovea))
            is_sure.append(is_unmarked(measured))
            if seed % 2:
                again = scan_eye(eye, device, shape=SHAPE, middle=tuple(rng.normal(0, 0.15, 2)), seed=1)
                second = predictor.run(again.volume)
                pairs[first.status == second.status == "ok"].append((measured, second.measurements))
        close = sum(error <= 0.25 for error in errors)
        print(f"  {disease}: {close} of {count} within 0.25 mm, median {np.median(errors):.2f};", end=" ")
        print(f"{count - sum(is_sure)} marked for review; worst of the others {np.max(np.array(errors)[is_sure]):.2f}")
    return pairs


def report_repeatability(title: str, pairs: list[Pair]) -> None:
    print(f"Repeatability: {title}")
    visit, csts, volumes = Visit(None, "", "", Eye(laterality="OD"), None, "", {}), [], []
    for pair in pairs:
        results = []
        for measured in pair:
            named = zip(measured.class_names, measured.of_classes(), strict=True)
            record = measured.of_scan() | {"laterality": "OD", "spacing": measured.volume.spacing, "model": ""}
            record["status"] = "ok"  # a comparison only notes it
            record["classes"] = [{"class": name} | figures for name, figures in named]
            results.append(Result(visit, record, ScanMaps.of(measured)))
        change = compare(*results)
        if change.of_scan["cst_change_um"] is not None:
            csts.append(abs(change.of_scan["cst_change_um"]))
        for one, other in zip(*(result.record["classes"] for result in results), strict=True):
            if one["class"] in change.of_classes and (mean := (one["volume_nl"] + other["volume_nl"]) / 2) > 1:
                volumes.append((round(mean), round(abs(change.of_classes[one["class"]]["change_nl"]), 1)))
    within = sum(cst <= repeatability.CST_UM for cst in csts)
    print(f"  central subfield: {within} of {len(csts)} within the limit; sizes in um {sorted(csts)}")
    within = sum(change <= repeatability.volume_limit(mean, mean) for mean, change in volumes)
    print(f"  classes over 1 nL: {within} of {len(volumes)} within the limit; (volume, change) {sorted(volumes)}")


def halves(prediction: Prediction) -> Pair:
    even, odd = (measure(cropped(prediction, EVERYTHING, slice(start, None, 2))) for start in (0, 1))
    return even, odd


def selection_rasters(predictor: Predictor, real: Path) -> Iterator[Prediction]:
    """The training and validation rasters of both devices. All are of eyes with oedema."""
    for name in ("spectralis_to_cirrus.json", "cirrus_to_spectralis.json"):
        datalist = load_datalist(real / name)
        for entry in (*datalist.training, *datalist.validation):
            if (volume := predictor.read(entry.image)).bscan_widths is not None:
                yield predictor.run(volume)


def report_wet_rasters(dense: dict[Path, Prediction], oedema: list[Prediction]) -> None:
    print("Wet: fluid in nL")
    for title, predictions in (("dry volumes", dense.values()), ("rasters with oedema", oedema)):
        figures = [prediction.measurements.of_scan() for prediction in predictions]
        volumes = sorted(round(each["fluid_nl"], 1) for each in figures if each["fluid_nl"] is not None)
        print(f"  {title}: {sum(each['wet'] == 'yes' for each in figures)} of {len(figures)} wet; {volumes}")
    found = sum(is_unmarked(prediction.measurements) for prediction in oedema)
    print(f"  (the fovea was found in {found} of those {len(oedema)})")


def report_wet_bscans(predictor: Predictor, screening: Path, first: int) -> None:
    print(f"Wet: B-scans with at least {AREA_THRESHOLDS} mm2 of fluid, of every second from number {first}")
    for folder in sorted(screening.iterdir()):
        scans = sorted(folder.iterdir())[first::2]
        figures = []
        for scan in scans:
            with suppress(UserError):  # a refused scan counts among those without a figure
                figures.append(predictor.run(predictor.read(scan)).measurements.of_scan())
        areas = np.array([each["fluid_max_area_mm2"] for each in figures], dtype=float)
        counts = [int((areas >= threshold).sum()) for threshold in AREA_THRESHOLDS]
        print(f"  {folder.name}: {counts} of {np.isfinite(areas).sum()} with a figure, of {len(scans)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--selection", action="store_true", help="the screening scans to choose a threshold on")
    arguments = parser.parse_args()
    predictor = Predictor(arguments.model)
    exports = sorted((arguments.real / "volumes").iterdir())
    dense = {export: predictor.run(predictor.read(export)) for export in exports}
    report_thickness(dense)
    report_real_fovea(predictor, dense)
    rescans = report_simulated_fovea(predictor)
    report_repeatability("simulated eyes scanned twice, both ok (synthetic)", rescans[True])
    report_repeatability("likewise, but one is marked for review", rescans[False])
    oedema = list(selection_rasters(predictor, arguments.real))
    fine = [prediction for prediction in (*dense.values(), *oedema) if prediction.mask.shape[2] >= 49]
    report_repeatability("the even and the odd B-scans of real dense volumes", [halves(each) for each in fine])
    report_wet_rasters(dense, oedema)
    report_wet_bscans(predictor, arguments.real / "screening", first=0 if arguments.selection else 1)


if __name__ == "__main__":
    main()
