"""The spcrf command: files, processes and reports around the spcrf library."""
