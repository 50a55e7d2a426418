"""Lung finding, the one preprocessing, and heatmap rendering."""
