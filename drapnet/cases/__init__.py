"""A case's life: intake, results, votes and who may see what."""
