"""The private coding scheme, for what DICOM's own code sets lack, and the sentences that objects share."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from drapnet.files.scan import MANUFACTURER
from drapnet.labels import NOTICE
from drapnet.schema import Finding
from drapnet.wording import NAMES

SCHEME = "99DRAPNET"

FINDING_CODES: dict[Finding, Code] = {
    "clear": Code("CLEAR", SCHEME, "Clear lungs"),
    "unsure": Code("UNSURE", SCHEME, "Possibly abnormal lungs"),
    "abnormal": Code("ABNORMAL", SCHEME, "Abnormal lungs"),
}
LABEL_CODES = {label: Code(label, SCHEME, name) for label, name in NAMES.items()}
WITHDRAWN = Code("WITHDRAWN", SCHEME, "The earlier result is withdrawn")

HEADLINE = Code("HEADLINE", SCHEME, "Finding and extent")
OPACITY_PERCENT = Code("OPACITY-PERCENT", SCHEME, "Share of the lung that is opaque")
OPACITY_VOLUME = Code("OPACITY-VOLUME", SCHEME, "Volume of opacity")
LUNG_VOLUME = Code("LUNG-VOLUME", SCHEME, "Lung volume")
GROUND_GLASS_VOLUME = Code("GGO-VOLUME", SCHEME, "Volume of ground glass")
CONSOLIDATION_VOLUME = Code("SOLID-VOLUME", SCHEME, "Volume of consolidation or solid tissue")
ZONES = {zone: Code(zone.upper(), SCHEME, f"{zone.title()} third") for zone in ("upper", "middle", "lower")}
LIKELIEST_LABEL = Code("LIKELIEST-LABEL", SCHEME, "Likeliest of the four labels")
OF_LABEL = Code("OF-LABEL", SCHEME, "Of the label")
NEEDS_REVIEW = Code("NEEDS-REVIEW", SCHEME, "Needs review")
REVIEW_REASON = Code("REVIEW-REASON", SCHEME, "Reason for review")

MILLILITRE = Code("ml", "UCUM", "milliliter")

MACHINE_OUTPUT = f"Machine output. {NOTICE}"
CORRECTION = "This corrects an earlier result for this series."
WITHDRAWAL = (
    "WITHDRAWN: do not use the earlier result for this series. "
    "More images arrived, and the series can no longer be read."
)


def identification() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(
        SCHEME, name="DRAPNet findings, labels and review flags", responsible_organization=MANUFACTURER
    )
