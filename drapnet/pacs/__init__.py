"""Work with the PACS: its peers, the series that they send, and the results that go back."""
