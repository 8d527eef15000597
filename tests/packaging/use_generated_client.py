"""Publishes a workflow, starts it and resolves its wait, using only the generated client."""

import json
import sys

from generated import AuthenticatedClient
from generated.api.executions import get_execution, list_node_runs
from generated.api.triggers import send_event, start_execution
from generated.api.workflows import publish_workflow
from generated.models import DefinitionSpec, EventBody, TriggerBody

url, key, name = sys.argv[1:]
client = AuthenticatedClient(url, token=key, raise_on_unexpected_status=True, httpx_args={"trust_env": False})
nodes = [
    {"id": "paid", "type": "wait", "config": {"event": {"name": name, "key": 1}}, "next": "total"},
    {"id": "total", "type": "transform", "config": {"value": "{{ input.price + prev.tip }}"}},
]

publish_workflow.sync(name, client=client, body=DefinitionSpec.from_dict({"nodes": nodes}))
id = start_execution.sync(name, client=client, body=TriggerBody(input_={"price": 40})).id
send_event.sync(client=client, body=EventBody(name=name, key="1", payload={"tip": 2}))
ended = get_execution.sync(id, client=client, wait=30)
runs = list_node_runs.sync(id, client=client).items

print(json.dumps({"status": ended.status, "output": ended.output, "nodes": [run.node for run in runs]}))
