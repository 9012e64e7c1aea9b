"""``python -m credcov``, which is the `credcov` command."""

from credcov.cli.main import main

if __name__ == "__main__":
    main(prog_name="credcov")
