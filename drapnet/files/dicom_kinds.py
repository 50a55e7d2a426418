"""Tell from its header that a DICOM object is no CT slice in Hounsfield units."""

import re
from functools import lru_cache

from pydicom import uid

from drapnet.files.dicom_file import DicomFile, text_of
from drapnet.files.frames import damaged
from drapnet.files.orientation import SEND_AXIAL
from drapnet.files.scan import MANUFACTURER, Unreadable

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)

MODALITIES = {
    "MR": "an MR image",
    "CR": "an X-ray",
    "DX": "an X-ray",
    "MG": "a mammogram",
    "RF": "a fluoroscopy image",
    "XA": "an angiogram",
    "US": "an ultrasound image",
    "PT": "a PET image",
    "NM": "a nuclear medicine image",
    "SEG": "a segmentation",
}


def _words(pattern: str) -> re.Pattern[str]:
    """Vendors join words with spaces, underscores and digits, so only a letter continues one."""
    return re.compile(rf"(?<![a-z])({pattern.replace(' ', '[ _-]?')})(?![a-z])", re.IGNORECASE)


_PROJECTION = "a projection or rendering"
_PROJECTION_WORDS = "(thin|thick|slab|ax|axial)?(mips?|min ip|max ip)|(max|min)(imum)? intensity|vrt"

_NOT_SLICES = {
    "a localizer": _words("localizer|scout|topogram|surview"),
    "a dose or protocol screen": _words("dose info|dose report|som5 prot"),
    _PROJECTION: _words(f"{_PROJECTION_WORDS}|maximum|minimum|(volume|surface) render"),
}
_MATERIAL_WORDS = (
    r"z eff(ective)?|eff(ective)? (z|atomic num(ber)?)|electron density|pbv"
    r"|iodine (map|density|overlay|only|no water)|iodine ?\(water\)|water ?\(iodine\)"
)
_MATERIAL_TYPE = _words(f"{_MATERIAL_WORDS}|iodine|gsi md|mat (specific|fractional|value based|modified)")
_MATERIAL_UNITS = _words(f"{_MATERIAL_WORDS}|[mu]?g ?/? ?(ml|cm|cc)|edw?|pct|percent|%")
_DESCRIBED_PROJECTION, _DESCRIBED_MATERIAL = _words(_PROJECTION_WORDS), _words(_MATERIAL_WORDS)

_SLAB_MM = 4


def check_is_ct(file: DicomFile, sop_class: str) -> None:
    if text_of(file.tags, "Manufacturer") == MANUFACTURER:
        raise Unreadable("own_result", "This is one of DRAPNet's own results. Send the scan itself.")
    if sop_class == uid.MediaStorageDirectoryStorage:
        raise Unreadable("not_image", "This is a DICOMDIR, an index. The images it lists are read directly.")
    modality = text_of(file.tags, "Modality").upper()
    name = uid.UID(sop_class).name
    other_class = name != sop_class and sop_class not in CT_CLASSES and "Secondary Capture" not in name
    what = f"a DICOM object of the kind {name.removesuffix(' Storage')}" if other_class else "not a CT image"
    if file.pixels_at is None and other_class and "Image" not in name:
        raise Unreadable("not_image", f"This is {what}, with no image in it. Send the chest CT series.")
    if file.pixels_at is None:
        raise damaged("The file has no pixel data, and may be cut short")
    if other_class or modality not in ("CT", "OT", "SC", ""):
        raise Unreadable("not_ct", f"This is {MODALITIES.get(modality, what)}. Only chest CT is read.")


# The files of a series repeat these texts.
@lru_cache
def check_is_a_slice(image_type: str) -> None:
    for what, words in _NOT_SLICES.items():
        if words.search(image_type):
            raise _not_a_slice(what)
    if _MATERIAL_TYPE.search(image_type):
        raise _material_map()


@lru_cache
def check_description(description: str, derived: bool, thickness: float | None) -> None:
    """Some scanners say only here what a series is. A thin original "for MIP" is an ordinary series."""
    if _DESCRIBED_PROJECTION.search(description) and (derived or (thickness or 0) >= _SLAB_MM):
        raise _not_a_slice(_PROJECTION)
    if _DESCRIBED_MATERIAL.search(description):
        raise _material_map()


def check_units(rescale_type: str) -> None:
    if _MATERIAL_UNITS.search(rescale_type):
        raise _material_map()


def _not_a_slice(what: str) -> Unreadable:
    return Unreadable("not_axial", f"This is {what}, not an axial slice. {SEND_AXIAL}")


def _material_map() -> Unreadable:
    reason = "This is a material map, not an image in Hounsfield units. Send the ordinary CT series."
    return Unreadable("not_ct", reason)
