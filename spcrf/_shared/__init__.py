"""What every part of the library needs: arrays, colour units, checks, limits and threads."""
