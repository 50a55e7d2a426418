"""A whole site in one zip file, which restores into either database and either storage."""
