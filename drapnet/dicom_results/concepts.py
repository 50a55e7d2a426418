"""The private coding scheme, for what DICOM's own code sets lack."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from drapnet.files.scan import MANUFACTURER
from drapnet.labels import Label

SCHEME = "99DRAPNET"

LABEL_CODES: dict[Label, Code] = {
    "COVID-19": Code("COVID-19", SCHEME, "COVID-19 pneumonia"),
    "CAP": Code("CAP", SCHEME, "Community-acquired pneumonia"),
    "SPT": Code("SPT", SCHEME, "Secondary pulmonary tuberculosis"),
    "HC": Code("HC", SCHEME, "No COVID-19, CAP or SPT seen"),
}
OF_LABEL = Code("OF-LABEL", SCHEME, "Of the label")
NEEDS_REVIEW = Code("NEEDS-REVIEW", SCHEME, "Needs review")
REVIEW_REASON = Code("REVIEW-REASON", SCHEME, "Reason for review")


def identification() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(
        SCHEME, name="DRAPNet labels and review flags", responsible_organization=MANUFACTURER
    )
