"""What a site keeps: the database, files and jobs."""
