"""`python -m moportfolio`."""

from moportfolio.cli import main

if __name__ == "__main__":
    main()
