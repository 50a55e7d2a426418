"""Pooling, the networks, their ensemble, Grad-CAM and the bundle."""
