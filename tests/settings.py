"""The product's settings, on a throwaway data folder and a database in a real file."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("TACKROOM_")]:
    del os.environ[name]
os.environ["TACKROOM_HOME"] = tempfile.mkdtemp(prefix="tackroom-tests-")
atexit.register(shutil.rmtree, os.environ["TACKROOM_HOME"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES, TACKROOM_HOME  # noqa: E402

DATABASES["default"]["TEST"] = {"NAME": str(TACKROOM_HOME / "test.sqlite3")}
# Nothing here has to outlast a power cut, so commits need not wait for the disk.
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
