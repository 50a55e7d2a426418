"""Fetch studies from a PACS: by a list of accessions, or as a patient's earlier scans."""
