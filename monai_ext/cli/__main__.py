import sys

from monai_ext.cli import main

sys.exit(main())
