"""Model versions: which one serves, where each came from, and what it must show to be promoted."""
