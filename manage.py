#!/usr/bin/env python3
"""Django's own commands. The `koordweb` command covers everyday use."""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "koordweb.settings")
    execute_from_command_line(sys.argv)
