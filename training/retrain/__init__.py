"""Turning a site's final labels into a candidate model that keeps what its parent knew."""
