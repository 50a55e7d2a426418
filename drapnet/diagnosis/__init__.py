"""From a scan to an answer: gate, slices, case label and reasons for review."""
