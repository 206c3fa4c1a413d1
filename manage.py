#!/usr/bin/env python3
"""`python manage.py X` is the same command as `tackroom X`."""

import sys

from console.cli import main

if __name__ == "__main__":
    sys.exit(main())
