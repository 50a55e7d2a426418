"""Training the network that outlines lungs and opacities."""
