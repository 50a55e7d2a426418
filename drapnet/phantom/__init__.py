"""A synthetic chest CT, drawn from a seed: the sample upload, and the data of the tests."""
