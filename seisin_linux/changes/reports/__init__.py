"""What is told from the records: patches, a run's commits, overviews, and who wrote a file."""
