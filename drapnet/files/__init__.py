"""Senders' bytes become scans: DICOM, NIfTI, pictures and zips."""
