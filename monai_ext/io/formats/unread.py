"""Formats in which OCT scans come but that are not read, each with the way to one that is."""

from pathlib import Path

_PICTURES = "numbered PNG files in one folder"
_ADVICE = {
    (".mat",): (
        "is a MATLAB file. Save the array of B-scans from MATLAB with niftiwrite, or load it with scipy.io.loadmat "
        "and give it to the Python API."
    ),
    (".npy", ".npz", ".h5", ".hdf5"): "is an array file. Load it and give it to the Python API, or save it as NIfTI.",
    (".avi", ".mp4", ".mov", ".wmv", ".mkv", ".gif"): (
        f"is a video. Save its frames as {_PICTURES}: ffmpeg -i VIDEO bscan_%03d.png"
    ),
    (".oct",): (
        "is an Optovue, Bioptigen or Thorlabs file. Export the B-scans from the device's software as DICOM, "
        f"as a TIFF stack or as {_PICTURES}."
    ),
    (".sdb", ".edb", ".pdb", ".mdb"): (
        "is part of a Heidelberg Eye Explorer database. In Eye Explorer, export the scan as E2E, XML or VOL."
    ),
    (".exd", ".opt", ".bin", ".dat"): (
        f"may be a device's own data. Export the scan from its software as DICOM or as {_PICTURES}."
    ),
    (".raw", ".zraw"): "is voxel data without a header. Give the .mhd or .nhdr file that describes it.",
    (".zip", ".tar", ".tgz", ".gz", ".7z", ".rar"): "is an archive. Unpack it.",
    (".jp2", ".j2k", ".webp", ".heic", ".pgm"): "is a picture in a format that is not read. Save it as PNG.",
    (".pdf",): f"is a document. Export the B-scans themselves, as DICOM or as {_PICTURES}.",
}


def advice(path: Path) -> str | None:
    """What the file is and what will help, if its suffix tells."""
    return next((text for suffixes, text in _ADVICE.items() if path.suffix.lower() in suffixes), None)
