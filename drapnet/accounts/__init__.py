"""Users, their sign-in sessions and their API tokens."""
