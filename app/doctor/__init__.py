"""The checks of `drapnet doctor`."""
