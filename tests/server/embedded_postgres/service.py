"""A stub service for tests that kill it. Run as a module, with the arguments `DATA_DIR [UID]`."""

import os
import sys
import time
from pathlib import Path

from tests.server.embedded_postgres.support import fetch_value, run_database

if __name__ == "__main__":
    data_dir, *uid = sys.argv[1:]
    if uid:
        # Drop privileges after the imports: this user may be unable to read the source files.
        os.setgroups([])
        os.setgid(int(uid[0]))
        os.setuid(int(uid[0]))
    with run_database(Path(data_dir)) as url:
        try:
            print(url, flush=True)
            time.sleep(120)
        except KeyboardInterrupt:
            print(fetch_value(url, "SELECT 'queried during shutdown'"))
