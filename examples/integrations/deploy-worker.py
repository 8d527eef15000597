"""A worker for deploy.yaml, to be run as: switchyard work deploys -- python3 deploy-worker.py

A placeholder for your deploy script. An environment is a JSON file in the current directory, and a version
with "broken" in its name is unhealthy.
"""

import json
import sys
from pathlib import Path

task = json.load(sys.stdin)
state_path = Path(f"{task['to']}.json")
state = json.loads(state_path.read_text()) if state_path.exists() else {"version": None, "previous": None}

if task["action"] == "check" and "broken" in state["version"]:
    sys.exit(f"{state['version']} is not healthy")

# Delivery is at least once: a repeated deploy must not overwrite the rollback version.
if task["action"] == "deploy" and state["version"] != task["version"]:
    state = {"version": task["version"], "previous": state["version"]}
    state_path.write_text(json.dumps(state))

print(json.dumps(state))
