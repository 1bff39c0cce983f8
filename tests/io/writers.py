"""A small synthetic retina, and a writer for each format. Arrays are (A-scan, depth, B-scan)."""

import io
import struct

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
import tifffile
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, OphthalmicTomographyImageStorage, generate_uid

SPACING = (0.012, 0.004, 0.12)
PATIENT = "Secretname"


def retina(shape=(80, 96, 12)):
    """Dark vitreous, two bright bands and a fading choroid, with speckle."""
    x, z, y = np.meshgrid(*(np.linspace(0, 1, size) for size in shape), indexing="ij")
    depth = z - 0.04 * np.sin(3 * x + y)
    profile = np.interp(
        depth, [0.29, 0.3, 0.35, 0.36, 0.5, 0.51, 0.55, 0.56, 0.8], [20, 170, 170, 110, 110, 220, 220, 75, 20]
    )
    return (profile + np.random.default_rng(0).integers(0, 12, shape)).astype(np.uint8)


def fluid(shape=(80, 96, 12)):
    mask = np.zeros(shape, np.uint8)
    mask[10:30, 36:44, :5] = 1
    mask[50:55, 40:46, -1] = 2
    return mask


def nifti(path, voxels, spacing=SPACING, unit="mm", affine=None):
    image = nib.Nifti1Image(voxels, np.diag([*spacing, 1]) if affine is None else affine)
    image.header.set_xyzt_units(unit)
    image.header["descrip"] = PATIENT
    nib.save(image, path)
    return path


def itk(path, voxels, spacing=SPACING, compress=False, origin=(0, 0, 0), direction=None):
    image = sitk.GetImageFromArray(voxels.T, isVector=False)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    if direction is not None:
        image.SetDirection(direction.ravel().tolist())
    sitk.WriteImage(image, str(path), compress)
    return path


def micron_nrrd(path, voxels):
    lateral, axial, gap = (1000 * step for step in SPACING)
    header = (
        "NRRD0005\ntype: uint8\ndimension: 3\nspace: left-posterior-superior\n"
        f"sizes: {' '.join(map(str, voxels.shape))}\n"
        f'space directions: ({lateral},0,0) (0,{axial},0) (0,0,{gap})\nspace units: "um" "um" "um"\n'
        "space origin: (100,0,0)\nencoding: raw\n\n"
    )
    path.write_bytes(header.encode() + voxels.tobytes("F"))
    return path


def imagej(path, voxels, **options):
    lateral, axial, gap = (1000 * step for step in SPACING)
    metadata = {"unit": "micron", "spacing": gap, "axes": "ZYX"}
    tifffile.imwrite(path, voxels.T, imagej=True, resolution=(1 / lateral, 1 / axial), metadata=metadata, **options)
    return path


def ome(path, voxels):
    sizes = {f"PhysicalSize{axis}": 1000 * step for axis, step in zip("XYZ", SPACING, strict=True)}
    tifffile.imwrite(path, voxels.T, ome=True, compression="zlib", metadata={"axes": "ZYX", **sizes})
    return path


def stack(path, voxels, **options):
    first, *rest = (Image.fromarray(bscan) for bscan in voxels.T)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def folder(path, voxels, name="bscan_{}.png", mode=None, first=1, only=None):
    path.mkdir(parents=True, exist_ok=True)
    for index in range(voxels.shape[2]) if only is None else only:
        image = Image.fromarray(voxels[:, :, index].T)
        (image.convert(mode) if mode else image).save(path / name.format(index + first))
    return path


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def raster_lines(offsets, width=SPACING[0] * 80):
    return np.array([[(1, 1 + offset), (1 + width, 1 + offset)] for offset in offsets])


def star_lines(count):
    return np.array(
        [[(3 - np.cos(a), 3 - np.sin(a)), (3 + np.cos(a), 3 + np.sin(a))] for a in np.arange(count) * np.pi / count]
    )


def dicom(path, voxels, *, positions=None, lines=None, measures=None, shared=True, syntax=None, plane=None, **fields):
    count = voxels.shape[2]
    if measures is None:
        measures = {
            "PixelSpacing": [SPACING[1], SPACING[0]],
            "SpacingBetweenSlices": SPACING[2],
            "SliceThickness": 0.02,
        }
    groups = {
        "PixelMeasuresSequence": [item(**measures)],
        "PlaneOrientationSequence": [item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0] if plane is None else plane)],
    }
    frames = [item(**({} if shared else groups)) for _ in range(count)]
    for index, frame in enumerate(frames):
        if positions is not None:
            frame.PlanePositionSequence = [item(ImagePositionPatient=[1, 2, round(float(positions[index]), 6)])]
        if lines is not None:
            frame.OphthalmicFrameLocationSequence = [
                item(ReferenceCoordinates=(100 * lines[index, :, ::-1]).ravel().tolist())
            ]
    dataset = item(SOPClassUID=OphthalmicTomographyImageStorage, SOPInstanceUID=generate_uid(), Modality="OPT")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    pixels = np.ascontiguousarray(voxels.T if count > 1 else voxels.T[0])
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * voxels.itemsize)
    dataset.SharedFunctionalGroupsSequence = [item(**(groups if shared else {}))]
    dataset.PerFrameFunctionalGroupsSequence = frames
    if syntax == pydicom.uid.JPEG2000Lossless:
        encoded = []
        for bscan in voxels.T:
            Image.fromarray(bscan).save(path, "JPEG2000", no_jp2=True)
            encoded.append(path.read_bytes())
        dataset.PixelData = pydicom.encaps.encapsulate(encoded)
        dataset["PixelData"].is_undefined_length = True
    elif syntax == pydicom.uid.RLELossless:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax or ExplicitVRLittleEndian
    dataset.update({"PatientName": PATIENT, "ImageLaterality": "L", **fields})
    dataset.save_as(path, enforce_file_format=True)
    return path


def linear(voxels):
    return (voxels / 255) ** 4


def vol(path, voxels, lines=None, pattern=3, count=None, values=None):
    width, depth, stored = voxels.shape
    lines = raster_lines(SPACING[2] * np.arange(stored)) if lines is None else lines
    lateral, axial, gap = SPACING
    header = struct.pack(
        "<12s3I3d2I2dId4sqiI", b"HSF-OCT-103", width, count or stored, depth, lateral, gap, axial,
        *(16, 16, 0.01, 0.01, 30, 0.0, b"OS", 0, pattern, 256),
    )  # fmt: skip
    parts = [(header + PATIENT.encode()).ljust(2048, b"\0"), bytes(16 * 16)]
    for line, bscan in zip(lines, (linear(voxels) if values is None else values).T, strict=True):
        parts += [
            struct.pack("<12sI4d", b"HSF-BS-103", 256, *line.flat).ljust(256, b"\0"),
            bscan.astype("<f4").tobytes(),
        ]
    path.write_bytes(b"".join(parts))
    return path


def xml_export(path, voxels, lines=None, kind="Volume"):
    path.mkdir(parents=True, exist_ok=True)
    lines = raster_lines(SPACING[2] * np.arange(voxels.shape[2])) if lines is None else lines

    def entry(kind, name, pixels, context=""):
        Image.fromarray(pixels).convert("RGB").save(path / name)
        return (
            f"<Image><ImageType><Type>{kind}</Type></ImageType><OphthalmicAcquisitionContext>{context}"
            f"</OphthalmicAcquisitionContext><ImageData><ExamURL>file:///C:\\export\\{name}</ExamURL></ImageData></Image>"
        )

    entries = [entry("LOCALIZER", "C0FFEE.tif", np.zeros((32, 32), np.uint8))]
    for index, line in enumerate(lines):
        ends = "".join(
            f"<{end}><Coord><X>{x}</X><Y>{y}</Y></Coord></{end}>"
            for end, (x, y) in zip(("Start", "End"), line, strict=True)
        )
        scale = f"<ScaleX>{SPACING[0]}</ScaleX><ScaleY>{SPACING[1]}</ScaleY>"
        entries.append(entry("OCT", f"{index * 2654435761 % 2**32:X}.tif", voxels[:, :, index].T, scale + ends))
    (path / "export.xml").write_text(
        f"<HEDX><BODY><Patient><LastName>{PATIENT}\xe9</LastName><Study><Series><Type>{kind}</Type><Laterality>L</Laterality>"
        f"<NumImages>{len(entries)}</NumImages>{''.join(entries)}</Series></Study></Patient></BODY></HEDX>",
        encoding="latin-1",
    )
    return path


def e2e_codes(values):
    """Sixteen-bit floats: `frexp` gives a fraction from 0.5, where the format's mantissa starts from 1."""
    fraction, exponent = np.frexp(np.maximum(values, 2.0**-63))
    return ((exponent + 62) * 1024 + np.rint((2 * fraction - 1) * 1024)).astype("<u2")


def e2e(path, *series, count=None, preamble=False, codes=None):
    """One series for each array, of the left and the right eye in turn. Each has a directory of its own."""

    def directory(name, entries, current, previous):
        return struct.pack("<12sI20x4I", name, 100, entries, current, previous, 0)

    body, position = b"", 0
    for number, voxels in enumerate(series):
        width, depth, stored = voxels.shape
        records = [(-1, 11, bytes(14) + b"LR"[number % 2 :][:1])]
        for index, bscan in enumerate((e2e_codes(linear(voxels)) if codes is None else codes).T):
            meta = struct.pack("<3I4fI2f", 0, depth, width, -10, -index / 2, 10, -index / 2, 0, 0, SPACING[1])
            meta = meta.ljust(60, b"\0") + struct.pack("<4I", width, count or stored, index, 3)
            image = struct.pack("<5I", 2 * bscan.size, 0x02200201, bscan.size, depth, width) + bscan.tobytes()
            records += [(2 * index, 10004, meta.ljust(200, b"\0")), (2 * index, 0x40000000, image)]
        previous, position = position, 88 + len(body)
        start, entries, containers = position + 52 + 44 * len(records), b"", b""
        for part, kind, data in records:
            ids = struct.pack("<4i2H2I", 1, 1, number, part, 1, 0, kind, 0)
            entries += struct.pack("<4I", 0, start + len(containers), len(data), 0) + ids
            containers += struct.pack("<12s5I", b"MDbData", 0, 0, start + len(containers), len(data), 0) + ids + data
        body += directory(b"MDbDir", len(records), position, previous) + entries + containers
    head = struct.pack("<12sI20x", b"CMDb", 100) + directory(b"MDbMDir", 0, position, 0)
    path.write_bytes((b"E2EMultipleVolumeFile".ljust(64, b"\0") if preamble else b"") + head + body)
    return path


def topcon(path, voxels, mode=2, eye=1):
    """JPEG 2000 in an .fda file, and raw pixels in an .fds file."""
    width, depth, count = voxels.shape
    field = (SPACING[0] * width, SPACING[2] * count, 1000 * SPACING[1])
    chunks = {
        "@PATIENT_INFO_02": struct.pack("<104sB510x", PATIENT.encode(), 1),
        "@CAPTURE_INFO_02": struct.pack("<2B104x6H", eye, mode, 2020, 1, 2, 3, 4, 5),
        "@PARAM_SCAN_04": struct.pack("<12x3d25x", *field),
    }
    if path.suffix == ".fda":
        chunks["@IMG_JPEG"] = struct.pack("<B8x4I", mode, width, depth, count, 0xA02)
        for bscan in voxels.T:
            Image.fromarray(bscan).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
            chunks["@IMG_JPEG"] += struct.pack("<I", stream.tell()) + stream.getvalue()
    else:
        header = struct.pack("<B4IBI", mode, width, depth, 8 * voxels.itemsize, count, 0, voxels.nbytes)
        chunks["@IMG_SCAN_03"] = header + voxels.tobytes("F")
    parts = [bytes([len(name)]) + name.encode() + struct.pack("<I", len(data)) + data for name, data in chunks.items()]
    path.write_bytes(b"FOCT" + path.suffix[1:].upper().encode() + struct.pack("<2I", 2, 1000) + b"".join(parts) + b"\0")
    return path


def dicom_frames(path, voxels, name="IM{}", series="1.2.3", **fields):
    """A file for each B-scan. The names run against the frames' numbers."""
    path.mkdir(parents=True, exist_ok=True)
    count = voxels.shape[2]
    for index in range(count):
        own = {"SeriesInstanceUID": series, "InstanceNumber": index + 1, "positions": [SPACING[2] * index]}
        dicom(path / name.format(count - index), voxels[:, :, index : index + 1], **own | fields)
    return path


def pair(path, voxels, kind=nib.Nifti1Pair):
    nib.save(kind(voxels, np.diag([*SPACING, 1])), path)
    return path


# By file name: the writer, and whether the file states its whole spacing.
FORMATS = {
    "scan.nii": (nifti, True),
    "SCAN.NII.GZ": (lambda path, voxels: nifti(path.with_name("x.nii.gz"), voxels).rename(path), True),
    "micron.nii.gz": (lambda path, voxels: nifti(path, voxels, [1000 * step for step in SPACING], "micron"), True),
    "meter.nii.gz": (lambda path, voxels: nifti(path, voxels, [step / 1000 for step in SPACING], "meter"), True),
    "oct.mhd": (itk, True),
    "scan.mha": (itk, True),
    "packed.mha": (lambda path, voxels: itk(path, voxels, compress=True), True),
    "packed.mhd": (lambda path, voxels: itk(path, voxels, compress=True), True),
    "scan.nrrd": (itk, True),
    "scan.nhdr": (itk, True),
    "packed.nrrd": (lambda path, voxels: itk(path, voxels, compress=True), True),
    "micron.nrrd": (micron_nrrd, True),
    "scan.dcm": (dicom, True),
    "1.2.840.5": (lambda path, voxels: dicom(path, voxels, shared=False, positions=0.12 * np.arange(12)), True),
    "rle.dcm": (lambda path, voxels: dicom(path, voxels, syntax=pydicom.uid.RLELossless), True),
    "j2k.dcm": (lambda path, voxels: dicom(path, voxels, syntax=pydicom.uid.JPEG2000Lossless), True),
    "deflated.dcm": (lambda path, voxels: dicom(path, voxels, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian), True),
    "frames": (dicom_frames, True),
    "pair.hdr": (pair, True),
    "analyze.hdr": (lambda path, voxels: pair(path, voxels, nib.AnalyzeImage), True),
    "scan.fda": (topcon, True),
    "scan.fds": (topcon, True),
    "scan.vol": (vol, True),
    "export": (xml_export, True),
    "scan.e2e": (e2e, False),
    "imagej.tif": (imagej, True),
    "one_directory.tif": (lambda path, voxels: imagej(path, voxels, truncate=True, byteorder=">"), True),
    "scan.ome.tif": (ome, True),
    "lzw.tiff": (lambda path, voxels: stack(path, voxels, compression="tiff_lzw", dpi=(72, 72)), False),
    "png": (folder, False),
    "rgba": (lambda path, voxels: folder(path, voxels, "{}.PNG", "RGBA", first=0), False),
    "bmp": (lambda path, voxels: folder(path, voxels, "eye 2 ({}).bmp", "P"), False),
    "tif": (lambda path, voxels: folder(path, voxels, "b{:03}.tif", "RGB"), False),
}


def write(directory, name, voxels):
    """The path, and the spacing that a user has to give with it."""
    writer, calibrated = FORMATS[name]
    return writer(directory / name, voxels), None if calibrated else SPACING
