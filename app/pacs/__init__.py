"""The DICOM listener, a process of its own."""
