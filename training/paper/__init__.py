"""The protocol and the comparisons of the DRAPNet and DFMPNN papers."""
