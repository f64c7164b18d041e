"""`python -m monai_align`, the same as `monai-align`."""

import sys

from monai_align.apps.cli import main

if __name__ == "__main__":
    sys.exit(main())
