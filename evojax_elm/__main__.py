"""`python -m evojax_elm`, the same as `evojax-elm`."""

from evojax_elm.cli.main import main

main()
