"""Settings for tests and for mypy. Neither may touch the developer's own data or clusters."""

import atexit
import os
import shutil
import tempfile

from koordweb.cli.options import HEARTBEAT_FILE, OPTION_VARIABLES
from koordweb.environment import VARIABLES

_folder = tempfile.mkdtemp(prefix="koordweb-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in (*VARIABLES, *OPTION_VARIABLES, HEARTBEAT_FILE):
    os.environ.pop(_name, None)
os.environ.update(LANGUAGE="en", KOORDWEB_DATA_DIR=_folder, KUBECONFIG=f"{_folder}/no-kubeconfig")

from koordweb.settings import *  # noqa: E402, F403
from koordweb.settings import DATABASES  # noqa: E402

# A file, because the sync's threads need connections of their own.
DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
