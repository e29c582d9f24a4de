import sys

from hemory._cli.main import main

sys.exit(main())
