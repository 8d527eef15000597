from tests.support.api import generate_name
from tests.support.nodes import node


def publish_task_workflow(api, **fields):
    """Publish a workflow with one task node. Return its key, which is also the queue name."""
    name = generate_name()
    return api.publish(node("job", "task", {"queue": name, "input": "{{ input }}"}, **fields), key=name)
