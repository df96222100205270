"""`python -m naively` is the `naively` command."""

from naively.cli.main import main

main()
