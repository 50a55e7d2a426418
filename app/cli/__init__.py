"""The `drapnet` command."""
