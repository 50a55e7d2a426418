"""The SQLAlchemy tables, one module for each subject."""
