#!/usr/bin/env python3
"""Logs the checksum of each file of this run. A vendor chooses the names, so no shell sees them."""

import json
import os
import subprocess

with open(os.environ["LANDFALL_FILES"], encoding="utf-8") as arrivals:
    for line in arrivals:
        subprocess.run(["sha256sum", json.loads(line)["local_path"]], check=True)
