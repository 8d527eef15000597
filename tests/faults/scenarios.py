"""The load. A scenario acts as the external systems of one workflow, and returns the expected executions.

Its expectations follow from its input and the responses that it got, and never from reading an execution.
"""

import asyncio
from collections import Counter, defaultdict
from itertools import takewhile
from typing import Any, NamedTuple

from tests.faults.client import UnexpectedResponseError

# The fraction of requests that a scenario sends twice, as if it had missed the response.
_DUPLICATE_RATE = 0.1


class ExpectedExecution(NamedTuple):
    workflow: str
    # The id of each node run, in any order.
    nodes: str
    output: Any = None
    status: str = "completed"
    # Nodes that may or may not have run, depending on a race.
    optional_nodes: tuple = ()


class ReceivedCall(NamedTuple):
    key: str
    body: Any


class Scenario:
    def __init__(self, name, client, random):
        self.name, self.client, self.random = name, client, random
        # The executions that were acknowledged with a 2xx.
        self.execution_ids = set()
        # Other acknowledged requests, by kind.
        self.accepted_counts = Counter()
        self.calls = defaultdict(list)
        self.expected = None
        # While this is set, the scenario's calls get 504.
        self.has_outage = False
        self._call_events = defaultdict(asyncio.Event)

    def record_call(self, step, key, body):
        """Return the number of earlier calls for `step`."""
        self.calls[step].append(ReceivedCall(key, body))
        self._call_events[step].set()
        return len(self.calls[step]) - 1

    async def wait_for_call(self, step):
        await self._call_events[step].wait()
        return self.calls[step][0]

    async def start_execution(self, workflow, **input):
        body = {"input": {"scenario": self.name, **input}}
        return await self.create_execution(f"/workflows/{workflow}/executions", body, key=self.name)

    async def create_execution(self, path, body, key=None):
        for _ in range(self._choose_send_count()):
            id = (await self.client.post(path, body, 200, 202, key=key)).body["id"]
            self.execution_ids.add(id)
        return id

    async def send_event(self, name, payload):
        event = {"name": name, "key": self.name, "payload": payload}
        for _ in range(self._choose_send_count()):
            await self.client.post("/events", event, 200, 202, key=f"{self.name} {payload}")
        self.accepted_counts["events"] += 1

    async def send_callback(self, url, payload, rejection_status):
        """Return whether the callback was accepted."""
        responses = [
            await self.client.post(url, payload, 200, 202, rejection_status)
            for _ in range(self._choose_send_count())
        ]
        first, *repeats = (response.status for response in responses)
        if any(status != (rejection_status if first == rejection_status else 200) for status in repeats):
            raise UnexpectedResponseError(f"a callback got {first}, and its repeat {repeats}")
        self.accepted_counts["callbacks"] += first != rejection_status
        return first != rejection_status

    async def send_decision(self, link, decision, comment, transient_codes=("not_open",)):
        was_retried = False
        while True:
            response = await self.client.post(link, {"decision": decision, "comment": comment}, 202, 409)
            code, was_retried = response.body.get("code"), was_retried or response.was_retried
            if response.status == 202 or (code == "already_decided" and was_retried):
                self.accepted_counts["decisions"] += 1
                return
            if code not in transient_codes:
                raise UnexpectedResponseError(f"a decision got {response.body}")
            await asyncio.sleep(1)

    def _choose_send_count(self):
        return 2 if self.random.random() < _DUPLICATE_RATE else 1


async def run_sums(scenario):
    amounts = [scenario.random.randrange(9) for _ in range(6)]
    if scenario.random.random() < 0.5:
        await scenario.start_execution("sums", amounts=amounts)
    else:
        await scenario.create_execution("/hooks/sums", {"scenario": scenario.name, "amounts": amounts})
    seen = list(takewhile(bool, amounts))
    iterations = ["sort skip" if amount % 2 else "sort add" for amount in seen] + ["sort stop"] * (
        0 in amounts
    )
    total = sum(amount for amount in seen if amount % 2 == 0)
    nodes = f"each {' '.join(iterations)} attempt refuse both double triple joined done"
    return [ExpectedExecution("sums", nodes, [total * 2, total * 3])]


async def run_calls(scenario):
    await scenario.start_execution("calls")
    generated = (await scenario.wait_for_call("charge")).body
    await scenario.wait_for_call("ship")
    return [
        ExpectedExecution(
            "calls", "draw charge rest ship", [generated, f"{scenario.name}/charge", f"{scenario.name}/ship"]
        )
    ]


async def run_callbacks(scenario):
    """Two senders race for each wait."""

    async def race_callbacks(index):
        url, payloads = (
            (await scenario.wait_for_call(f"notify{index}")).body,
            [f"left {index}", f"right {index}"],
        )
        await asyncio.sleep(scenario.random.uniform(0, 0.5))
        accepted = await asyncio.gather(*(scenario.send_callback(url, payload, 409) for payload in payloads))
        if sum(accepted) != 1:
            raise UnexpectedResponseError(f"{sum(accepted)} of two callbacks to one wait were accepted")
        return payloads[accepted.index(True)]

    await scenario.start_execution("callbacks")
    return [
        ExpectedExecution(
            "callbacks",
            "each notify paid notify paid",
            await asyncio.gather(race_callbacks(0), race_callbacks(1)),
        )
    ]


async def run_deadline(scenario):
    await scenario.start_execution("deadline")
    url = (await scenario.wait_for_call("notify")).body
    await asyncio.sleep(scenario.random.uniform(0, 1.2))
    if await scenario.send_callback(url, "in time", 410):
        return [ExpectedExecution("deadline", "notify paid", "in time")]
    return [ExpectedExecution("deadline", "notify paid late", "late")]


async def run_approval(scenario):
    id, outcome = (
        await scenario.start_execution("approval"),
        scenario.random.choice(["approve", "approve", "reject", "cancel"]),
    )
    links = (await scenario.wait_for_call("notify")).body
    await asyncio.sleep(0.5)
    await scenario.send_decision(links["finance"], "approve", "first")
    if outcome == "cancel":
        await scenario.client.post(f"/executions/{id}/cancel", {}, 200, 202)
        scenario.accepted_counts["cancels"] += 1
    else:
        await scenario.send_decision(links["legal"], outcome, "second")
    if outcome == "approve":
        return [ExpectedExecution("approval", "notify ask", ["first", "second"])]
    await scenario.wait_for_call("retract")
    return [
        ExpectedExecution(
            "approval", "notify ask retract", status="cancelled" if outcome == "cancel" else "rejected"
        )
    ]


async def run_subflow(scenario):
    """The event may come before or after its wait has opened."""
    amount = scenario.random.randrange(10**6)
    await asyncio.gather(scenario.start_execution("parent"), scenario.send_event("outside", amount))
    return [
        ExpectedExecution("parent", "outside both child inside", [amount + 2, amount + 1]),
        ExpectedExecution("child", "notify", amount + 2),
    ]


async def run_task(scenario):
    await scenario.start_execution("task")
    token = (await scenario.wait_for_call("done")).body
    scenario.accepted_counts["task results"] += 1
    return [ExpectedExecution("task", "work", token)]


async def run_email(scenario):
    amount = scenario.random.randrange(10**6)
    await scenario.start_execution("email", amount=amount)
    return [
        ExpectedExecution("email", "square mail", [amount**2, (await scenario.wait_for_call("mail")).key])
    ]


async def run_retry(scenario):
    await scenario.start_execution("retry")
    await scenario.send_event("review", "bad")
    failed = (await scenario.wait_for_call("alarm")).body
    await scenario.create_execution(f"/executions/{failed}/retry", {})
    await scenario.send_event("review", "good")
    return [
        ExpectedExecution("retry", "draw listen", status="failed"),
        ExpectedExecution("alarm", "notify", "guard"),
        ExpectedExecution("retry", "listen", "good"),
    ]


async def run_late_messages(scenario):
    """A callback, an event and two decisions race the failure of a call, and then its retry."""

    async def sleep_randomly():
        await asyncio.sleep(scenario.random.uniform(0, 0.6))

    async def send_callback():
        await sleep_randomly()
        if not await scenario.send_callback(links["callback"], "paid", 410):
            raise UnexpectedResponseError("a callback to a resumable execution got 410")

    async def send_event():
        await sleep_randomly()
        await scenario.send_event("racing", "received")

    async def send_decisions():
        for assignee in ("finance", "legal"):
            await sleep_randomly()
            await scenario.send_decision(links[assignee], "approve", assignee, ("not_open", "not_waiting"))

    async def retry():
        failed = (await scenario.wait_for_call("alarm")).body
        scenario.has_outage = False
        await scenario.create_execution(f"/executions/{failed}/retry", {})

    scenario.has_outage = True
    await scenario.start_execution("late-messages")
    links = (await scenario.wait_for_call("notify")).body
    await asyncio.gather(send_callback(), send_event(), send_decisions(), retry())
    scenario.accepted_counts["retries raced by messages"] += 1
    output = ["paid", "received", ["finance", "legal"]]
    return [
        ExpectedExecution("late-messages", "fork paid received ask notify", status="failed"),
        ExpectedExecution("alarm", "notify", "http_status"),
        ExpectedExecution("late-messages", "fork notify", output, optional_nodes=("paid", "received", "ask")),
    ]


async def run_account(scenario):
    number = scenario.random.randrange(5)
    await scenario.start_execution("account", account=number)
    return [ExpectedExecution("account", "hold mine", number == 0)]


# The relative frequency of each scenario.
SCENARIO_WEIGHTS = {
    run_sums: 6, run_calls: 2, run_callbacks: 1, run_deadline: 1, run_approval: 2, run_subflow: 3,
    run_task: 1, run_email: 1, run_retry: 1, run_account: 2, run_late_messages: 1,
}  # fmt: skip
