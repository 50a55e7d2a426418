"""Tell a file's format from its first bytes. Names say little: DICOM files have any name, or none."""

import re
import struct
from typing import Literal

from drapnet.files.scan import Unreadable

Format = Literal[
    "dicom", "png", "jpeg", "bmp", "tiff", "nifti", "nrrd", "metaimage", "voxels",
    "zip", "7z", "tar", "gzip", "bzip2", "xz",
]  # fmt: skip
"""`voxels` have no header of their own, and wait for the NRRD or MetaImage header that names them."""

VOLUMES = ("nifti", "nrrd", "metaimage")

HEAD = 512
"""How many bytes `sniff` wants."""

SIGNATURES: dict[Format, tuple[bytes, ...]] = {
    "png": (b"\x89PNG\r\n\x1a\n",),
    "jpeg": (b"\xff\xd8\xff",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "bmp": (b"BM",),
    "zip": (b"PK\x03\x04", b"PK\x05\x06"),
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "gzip": (b"\x1f\x8b\x08",),
    "bzip2": (b"BZh",),
    "xz": (b"\xfd7zXZ\0",),
    "nrrd": (b"NRRD000",),
}

OTHER_FORMATS = {
    b"%PDF": "a PDF document",
    b"MZ": "a program",
    b"\x7fELF": "a program",
    b"Rar!": "a RAR archive",
    b"GIF8": "a GIF picture",
}

ACCEPTED = "Send DICOM, NIfTI, NRRD, MetaImage, PNG, JPEG, TIFF or BMP files, loose or in a zip, 7z or tar."

_VOXELS = re.compile(r"\.(z?raw|img|dat|bin)(\.gz|\.bz2)?$", re.IGNORECASE)
_CLUTTER = re.compile(
    r"(^|[/\\])(__MACOSX([/\\]|$)|(\._[^/\\]*|(?i:\.ds_store|thumbs\.db|desktop\.ini))[/\\]*$)"
)
_METAIMAGE = re.compile(rb"^\s*(ObjectType|NDims|DimSize)\s*=", re.MULTILINE)


def sniff(head: bytes, name: str) -> Format:
    if not head:
        raise Unreadable("empty", "The file is empty. Export or copy it again.")
    # First, because a DICOM preamble may hold a valid TIFF header.
    if head[128:132] == b"DICM" or head[:4] == b"DICM":
        return "dicom"
    # Before the signatures, because a tar starts with the name of its first member.
    if head[257:262] == b"ustar":
        return "tar"
    for kind, signatures in SIGNATURES.items():
        if head.startswith(signatures):
            return kind
    if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0":
        return "nifti"
    if head[344:348] == b"ni1\0":
        raise Unreadable("unsupported", "This is half of a NIfTI pair. Save the volume as one .nii file.")
    if _starts_with_a_dicom_element(head):
        return "dicom"
    if _METAIMAGE.search(head):
        return "metaimage"
    if _VOXELS.search(name):
        return "voxels"
    other = (f"This is {what}." for start, what in OTHER_FORMATS.items() if head.startswith(start))
    raise Unreadable("unsupported", f"{next(other, 'This is not an image format that we read.')} {ACCEPTED}")


def is_clutter(name: str) -> bool:
    """Whether an operating system, not the sender, put this file in the folder."""
    return _CLUTTER.search(name) is not None


def _starts_with_a_dicom_element(head: bytes) -> bool:
    if len(head) < 8:
        return False
    explicit = head[4:6].isalpha() and head[4:6].isupper()
    group, element, length = struct.unpack_from("<HHL", head)
    if group in (2, 8) and element <= 0x100:
        return explicit or length < 256
    return explicit and head[:3] == b"\0\x08\0"
