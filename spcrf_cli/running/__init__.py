"""Running a job over many files, and recording what it made."""
