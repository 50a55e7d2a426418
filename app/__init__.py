"""The programs that people and scanners talk to."""
