"""Numbers keep their precision in the inputs, state and outputs of an execution."""

import json

from tests.support.api import assert_status, generate_name
from tests.support.nodes import chain, node, value

NUMBERS_JSON = "[10.50,3.000000000000000125,0.00000001]"
JSON_HEADERS = {"Content-Type": "application/json"}


def publish_yaml(api, text):
    key = generate_name()
    assert_status(
        api.put(f"/workflows/{key}", content=text, headers={"Content-Type": "application/yaml"}), 201
    )
    return key


def get_output_text(api, id):
    api.wait_until_ended(id)
    return json.loads(api.get(f"/executions/{id}").text, parse_float=str)["output"]


def test_precision_survives_webhook_task_callback_and_snapshots(api):
    queue = generate_name()
    key = api.publish(
        *chain(
            value("half", "{{ 4 / 2 }}"),
            node("job", "task", {"queue": queue, "input": "{{ input }}"}),
            node("reply", "wait"),
        ),
        output=[
            "{{ input }}",
            "{{ nodes.job }}",
            "{{ nodes.reply }}",
            "{{ nodes.half }} {{ nodes.half is float }}",
        ],
        triggers=[{"type": "webhook", "auth": {"scheme": "none"}}],
    )
    id = assert_status(api.post(f"/hooks/{key}", content=NUMBERS_JSON, headers=JSON_HEADERS), 202)["id"]

    claim = api.post("/tasks/claim", content=f'{{"queue": "{queue}", "wait": 20.5, "lease": 30.5}}')
    token = assert_status(claim, 200)["items"][0]["token"]
    assert_status(api.post(f"/tasks/{token}/complete", content=f'{{"output": {NUMBERS_JSON}}}'), 202)
    assert_status(
        api.post(
            api.wait_until_waiting(id, "reply")["callback_url"], content=NUMBERS_JSON, headers=JSON_HEADERS
        ),
        202,
    )

    assert NUMBERS_JSON in claim.text
    assert get_output_text(api, id) == [*[json.loads(NUMBERS_JSON, parse_float=str)] * 3, "2.0 true"]
    assert api.get(f"/executions/{id}/nodes").text.count(f'"output":{NUMBERS_JSON}') == 2


def test_decimals_work_as_durations_backoff_and_loop_counts(api):
    key = publish_yaml(
        api,
        """
        nodes:
          - {id: each, type: loop, config: {items: "{{ 4 / 2 }}", collect: true}, next: {body: sleep}}
          - {id: sleep, type: delay, config: {duration: 0.001}, timeout: 30.5, next: run}
          - id: run
            type: script
            config: {code: "return x * 2", inputs: {x: 1.250}}
            retry: {max_attempts: 2, delay: 0.5, backoff: 1.5}
        """,
    )
    assert get_output_text(api, api.start_execution(key))["results"] == ["2.5", "2.5"]


def test_event_key_match_ignores_trailing_zeros(api):
    name = generate_name()
    id = api.start_execution(api.publish(node("paid", "wait", {"event": {"name": name, "key": "10.5"}})))

    assert_status(api.post("/events", content=f'{{"name": "{name}", "key": 10.50, "payload": 0.10}}'), 202)

    assert get_output_text(api, id) == "0.10"


def test_number_out_of_range_returns_400(api):
    response = api.post(
        f"/workflows/{api.publish(value('a', 1))}/executions", content='{"input": 1e999999999}'
    )
    assert "the number is too large" in assert_status(response, 400)["detail"]
