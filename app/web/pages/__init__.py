"""The pages. Scripts fill them from the JSON API, so a page never shows more than the API would."""
