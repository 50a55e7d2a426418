"""From received files to a queued job, and the end of an upload."""
