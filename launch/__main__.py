"""`python -m launch`."""

import sys

from launch.main import run

sys.exit(run(sys.argv[1:]))
