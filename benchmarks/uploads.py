"""512×512 DICOM files to send. Every one has new pixels and identifiers, so that no cache can help."""

import io
import secrets
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import encapsulate

from drapnet.files.reader import read
from drapnet.files.scan import Slice
from drapnet.files.sources import sources_from
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import dicom_dataset

REAL_SCAN = Path(__file__).parents[2] / "shared" / "data" / "scans" / "covid"


class Uploads:
    """Made from the scan in `folder` with a little new noise, or from the phantom if there is none."""

    def __init__(self, folder: Path = REAL_SCAN) -> None:
        self.real = folder.is_dir()
        self._noise = np.random.default_rng()
        self._dataset = dicom_dataset(synthetic=False)
        if self.real:
            scan = read(sources_from([folder])).scans[0]
            self._stack = [one.pixels for one in scan.slices() if isinstance(one, Slice)]
        else:
            seed = secrets.randbelow(10**6)
            self._stack = [draw("COVID-19", seed, 512, level).pixels for level in np.linspace(0, 1, 20)]

    def slices(self, count: int) -> list[bytes]:
        """Uncompressed slices through the middle of the lungs, each of another patient."""
        files = []
        for level in self._noise.uniform(0.3, 0.65, count):
            self._new_patient()
            self._dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            files.append(self._file(self._stored(level).tobytes(), 0))
        return files

    def lossless_scan(self, count: int) -> list[bytes]:
        """One series over the whole scan, in JPEG Lossless."""
        self._new_patient()
        self._dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
        self._dataset.SliceThickness = round(300 / count, 2)
        frames = (
            imagecodecs.jpeg8_encode(
                self._stored(index / count), lossless=True, predictor=1, bitspersample=12
            )
            for index in range(count)
        )
        return [self._file(encapsulate([bytes(frame)]), index) for index, frame in enumerate(frames)]

    def _new_patient(self) -> None:
        self._dataset.PatientID = secrets.token_hex(6)
        self._dataset.StudyInstanceUID, self._dataset.SeriesInstanceUID = (
            uid.generate_uid(),
            uid.generate_uid(),
        )

    def _stored(self, level: float) -> NDArray[np.uint16]:
        pixels = self._stack[int(level * len(self._stack))]
        self._dataset.Rows, self._dataset.Columns = pixels.shape
        return (
            (pixels + 1024 + self._noise.integers(-1, 2, pixels.shape, np.int16)).clip(0, 4095).astype("<u2")
        )

    def _file(self, pixel_data: bytes, index: int) -> bytes:
        dataset, file = self._dataset, io.BytesIO()
        dataset.SOPInstanceUID, dataset.InstanceNumber = uid.generate_uid(), index + 1
        dataset.ImagePositionPatient[2] = round(-index * dataset.SliceThickness, 2)
        dataset.add_new(
            "PixelData", "OB" if dataset.file_meta.TransferSyntaxUID.is_compressed else "OW", pixel_data
        )
        dataset.save_as(file, enforce_file_format=True)
        return file.getvalue()
