"""What a site keeps: the database, its tables, files and backups."""
