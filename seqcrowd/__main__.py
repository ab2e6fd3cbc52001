"""``python -m seqcrowd``."""

from seqcrowd.cli.main import main

if __name__ == "__main__":
    main()
