"""`python -m spcrf_cli` is the `spcrf` command."""

from spcrf_cli.main import main

main()
