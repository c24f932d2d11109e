"""`python -m crowd` is the `crowd` command."""

from .cli import main

raise SystemExit(main())
