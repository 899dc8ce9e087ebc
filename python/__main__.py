"""Where the interpreter starts. Any Python can parse this file, so an old one can be told why."""

import sys

if sys.version_info < (3, 9):
    sys.exit("landfall: tasks need Python 3.9 or later, and %s is %s; choose another with --python"
             % (sys.executable, sys.version.split()[0]))

from landfall_runtime.main import main  # noqa: E402

sys.exit(main(sys.argv[1:]))
