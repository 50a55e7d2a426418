"""Reader studies: each reader reads a set of cases unaided, and then with the model."""
