"""The core that the service, the worker and training share."""
