"""Cases with a final label: patient identity, the holdout, import and export."""
