"""The `delay` node."""

from pydantic import Field

from switchyard.nodes.base import Context, NodeConfig, node_type
from switchyard.nodes.outcomes import Done, Outcome, Wait
from switchyard.values.durations import Duration
from switchyard.values.times import Time


class DelayConfig(NodeConfig):
    exactly_one_of = ("duration", "until")

    duration: Duration = Field(default_factory=float, description="How long to wait.")
    until: Time = Field(default_factory=lambda: None, description="An ISO time with an offset.")  # type: ignore[assignment]


@node_type("delay", DelayConfig, icon="waiting")
def delay(config: DelayConfig, context: Context) -> Outcome:
    """Waits for a duration, or until a time. Its output is `prev`."""
    until = config.until.timestamp() if config.until else context.now + config.duration
    return (
        Wait(until=until, result=context.prev)
        if until > context.now
        else Done(context.read_as_result(context.prev))
    )
