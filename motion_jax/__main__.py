import sys

from motion_jax.cli.main import main

sys.exit(main())
