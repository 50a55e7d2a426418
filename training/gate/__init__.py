"""Training of the gate: real chest slices against a wide range of real and drawn other things."""
