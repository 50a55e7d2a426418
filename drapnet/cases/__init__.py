"""Stored cases: results, pixels, images, earlier scans and retention."""
