"""The phantom in the forms that departments send."""

import copy
import gzip
import io
import zipfile
from functools import cache

import imagecodecs
import nibabel
import numpy as np
import tifffile
from PIL import Image
from pydicom import dcmwrite, uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate

from drapnet.files.reader import read
from drapnet.files.scan import Skipped
from drapnet.files.sources import source_of
from drapnet.phantom.files import dicom_dataset

SIZE = 64
SPACING = 360 / SIZE

ENCODERS = {
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(a.view("u2"), lossless=True, bitspersample=16),
    uid.JPEGLossless: lambda a: imagecodecs.jpeg8_encode(
        a.view("u2"), lossless=True, predictor=6, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view("u2")),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, reversible=True, codecformat="j2k"),
    uid.HTJ2KLossless: lambda a: imagecodecs.htj2k_encode(a, reversible=True),
}

LOSSLESS = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    *ENCODERS,
]


@cache
def _drawn(index, seed):
    return dicom_dataset(seed=seed, size=SIZE, level=0.3 + 0.04 * index, synthetic=False)


def hounsfield(index=0, seed=0):
    """The right pixels of slice `index`. Slices lie 10 mm apart, and 0 is nearest the head."""
    return np.frombuffer(_drawn(index, seed).PixelData, "<i2").reshape(SIZE, SIZE) - 1024


def ct(index=0, seed=0, stored=None, **tags):
    """A data set to alter. A tag set to None is taken out."""
    dataset = copy.deepcopy(_drawn(index, seed))
    if stored is not None:
        dataset.PixelData = stored.tobytes()
        dataset.Rows, dataset.Columns = stored.shape[-2:]
        dataset.BitsAllocated = dataset.BitsStored = 8 * stored.itemsize
        dataset.HighBit = dataset.BitsStored - 1
        dataset.PixelRepresentation = int(stored.dtype.kind == "i")
    dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
    for keyword in (keyword for keyword, value in tags.items() if value is None):
        dataset.pop(keyword, None)
    return dataset


def encode(dataset, syntax=uid.ExplicitVRLittleEndian, fragments=1, table=True):
    dataset = copy.deepcopy(dataset)
    if syntax in ENCODERS:
        frames = np.frombuffer(dataset.PixelData, "<i2" if dataset.PixelRepresentation else "<u2")
        frames = frames.reshape(-1, dataset.Rows, dataset.Columns)
        streams = [bytes(ENCODERS[syntax](frame)) for frame in frames]
        dataset.add_new("PixelData", "OB", encapsulate(streams, fragments, has_bot=table))
    elif syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = np.frombuffer(dataset.PixelData, "u2").byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.preamble = dataset.get("preamble") or bytes(128)
    file = io.BytesIO()
    dcmwrite(file, dataset)
    return file.getvalue()


def dicom(index=0, seed=0, stored=None, **tags):
    return encode(ct(index, seed, stored, **tags))


def series(count=4, prefix="", seed=0, **tags):
    return {f"{prefix}{index}.dcm": dicom(index, seed, **tags) for index in range(count)}


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def enhanced(order=(2, 0, 1)):
    """Enhanced CT whose frames are out of order, each with an intercept of its own."""
    stored = np.stack([hounsfield(index) + 1024 + 100 * index for index in order]).astype("<u2")
    top_level = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleIntercept")
    return ct(
        stored=stored,
        **dict.fromkeys(top_level),
        SOPClassUID=uid.EnhancedCTImageStorage,
        NumberOfFrames=len(order),
        SharedFunctionalGroupsSequence=item(
            PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
            PixelMeasuresSequence=item(PixelSpacing=[SPACING, SPACING], SliceThickness=10),
        ),
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=item(ImagePositionPatient=[0, 0, -10 * index]),
                PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024 - 100 * index),
            )[0]
            for index in order
        ],
    )


def volume(count=3):
    """A NIfTI image of the first slices, stored right to left, front to back, head to feet."""
    values = np.stack([hounsfield(index) for index in range(count)]).transpose(2, 1, 0)
    return nibabel.Nifti1Image(values, np.diag([-SPACING, -SPACING, -10, 1]))


def picture(values, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(values).save(file, kind, **options)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **{"photometric": "minisblack"} | options)
    return file.getvalue()


def grey(index=0):
    return ((hounsfield(index) + 1350) / 1500 * 255).clip(0, 255).astype(np.uint8)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def gzipped(content):
    return gzip.compress(content, mtime=0)


def read_files(files, one_case=False):
    return read([source_of(name, content) for name, content in files.items()], one_case)


def only_scan(files, one_case=False):
    (scan,) = read_files(files, one_case).scans
    return scan


def only_slice(content):
    (found,) = only_scan({"file": content}).slices()
    assert not isinstance(found, Skipped), found
    return found


def refusal(content):
    """Why the file is skipped, whether its header or its pixels show it."""
    reading = read_files({"file": content})
    (skipped,) = [*reading.skipped, *(found for scan in reading.scans for found in scan.slices())]
    assert isinstance(skipped, Skipped)
    return skipped


def holds_slices(scan, indices, seed=0):
    return np.array_equal([found.pixels for found in scan.slices()], [hounsfield(i, seed) for i in indices])
