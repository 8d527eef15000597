"""Random workflows, in which every construct nests in every other."""

from dataclasses import dataclass, field, replace
from random import Random

from hypothesis import strategies as st

from tests.engine.support import make_delay, make_fail, make_node, make_set, make_transform, make_wait

CHILD_DEFINITION = {
    "nodes": [make_transform("held", undo="release", success="ask"), make_wait("ask"), make_wait("release")]
}

LEAF_KINDS = [
    "undoable",
    "undoable",
    "undoable",
    "wait",
    "delay",
    "value",
    "count",
    "link",
    "approval",
    "subflow",
]
CONTAINER_KINDS = [
    "try",
    "try",
    "try",
    "loop",
    "parallel",
    "parallel",
    "choice",
    "meanwhile",
    "while_loop",
    "concurrent_compensations",
]


@dataclass(frozen=True)
class NestingContext:
    depth: int = 0
    tries: tuple[str, ...] = ()
    in_loop: bool = False
    in_undo: bool = False


@dataclass
class GeneratedWorkflow:
    definition: dict = field(default_factory=lambda: {"variables": {"n": 0}, "nodes": []})
    # For each node: its enclosing `try` nodes, outermost first.
    tries: dict = field(default_factory=dict)
    # The nodes that have an `undo`. Each outputs the time, which its compensation's first node repeats.
    undoable: set = field(default_factory=set)
    # The parallel of each join.
    joins: dict = field(default_factory=dict)


class WorkflowBuilder:
    def __init__(self, random):
        self.random, self.workflow = random, GeneratedWorkflow()

    def choose(self, *choices):
        return self.random.choice(choices)

    def is_one_in(self, count):
        return self.random.randrange(count) == 0

    def add_node(self, context, factory, *arguments, name="node", **fields):
        created = factory(f"{name}{len(self.workflow.tries)}", *arguments, **fields)
        self.workflow.definition["nodes"].append(created)
        self.workflow.tries[created["id"]] = context.tries
        return created

    def add_branch(self, context, **changes):
        """Add a sequence of nodes and return the id of the first."""
        context = replace(context, depth=context.depth + 1, **changes)
        first, last = self.add_fragment(context)
        for _ in range(self.choose(0, 1, 2) if context.depth < 3 else self.choose(0, 1)):
            following, end = self.add_fragment(context)
            last["next"].setdefault("success", []).append(following["id"])
            last = last if self.is_one_in(5) else end
        if self.is_one_in(3):
            last["next"].setdefault("success", []).append(self.add_terminal(context)["id"])
        return first["id"]

    def add_fragment(self, context):
        """Add a random construct and return its entry and exit nodes."""
        can_nest = context.depth < 4 and len(self.workflow.tries) < 30
        kind = self.choose(*LEAF_KINDS, *(CONTAINER_KINDS if can_nest else ()))
        created = getattr(self, f"add_{kind}")(context)
        first, last = created if isinstance(created, tuple) else (created, created)
        if kind not in ("undoable", "value", "count", "link") and self.is_one_in(3):
            first["timeout"] = self.choose("1h", "3s", "8s", "20s")
        if self.is_one_in(12):
            first["guards"] = {self.choose("pre", "post"): [{"check": "{{ vars.n % 2 == 1 }}"}]}
        if self.is_one_in(8):
            first["sensitive"] = kind not in ("undoable", "link")
        if can_nest and self.is_one_in(4):
            first["next"]["error"] = self.add_branch(context)
        return first, last

    def add_terminal(self, context):
        kind = self.choose(
            "fail", "fail", "fail", "end", *(("break", "continue") * 2 if context.in_loop else ())
        )
        if kind == "fail":
            return self.add_node(context, make_fail)
        status = {"status": self.choose("completed", "failed", "cancelled")} if kind == "end" else None
        return self.add_node(context, make_node, kind, status)

    def add_value(self, context):
        read = self.choose("prev", "input", "vars", "nodes | length", "error | default(0)")
        return self.add_node(context, make_transform, [f"{{{{ {read} }}}}"])

    def add_count(self, context):
        return self.add_node(context, make_set, {"n": "{{ vars.n + 1 }}"})

    def add_undoable(self, context):
        created = self.add_node(context, make_transform, "{{ now() }}")
        if not context.in_undo:
            self.workflow.undoable.add(created["id"])
            undo = self.add_node(context, make_transform, f"{{{{ nodes.{created['id']} }}}}", name="undo")
            created["next"]["undo"] = undo["id"]
            if self.is_one_in(3):
                undo["next"]["success"] = self.add_branch(context, in_undo=True, in_loop=False)
        return created

    def add_wait(self, context):
        return self.add_node(context, make_wait)

    def add_delay(self, context):
        return self.add_node(context, make_delay, self.choose("2s", "10m"))

    def add_approval(self, context):
        return self.add_node(context, make_node, "approval", {"title": "Well?", "assignees": ["ann"]})

    def add_subflow(self, context):
        retry = {"max_attempts": self.choose(1, 2)}
        return self.add_node(context, make_node, "subflow", {"workflow": "child"}, retry=retry)

    def add_link(self, context):
        wait_node = self.add_wait(context)
        delay_node = self.add_node(context, make_delay, "10m", success=wait_node["id"])
        url = f"{{{{ callback_url('{wait_node['id']}') }}}}"
        return self.add_node(context, make_transform, url, name="link", success=delay_node["id"]), wait_node

    def add_meanwhile(self, context):
        return self.add_node(context, make_wait, meanwhile=self.add_branch(context))

    def add_try(self, context):
        created = self.add_node(context, make_node, "try")
        created["next"]["body"] = self.add_branch(context, tries=(*context.tries, created["id"]))
        return created

    def add_loop(self, context):
        return self.add_loop_node(
            context, {"items": self.choose(2, ["a", "b", "c"], 0), "concurrency": self.choose(1, 2, 3)}
        )

    def add_while_loop(self, context):
        return self.add_loop_node(context, {"while": "{{ loop.index < 2 and input is defined }}"})

    def add_loop_node(self, context, config):
        config |= {"on_error": self.choose("fail", "continue", "break"), "collect": self.choose(True, False)}
        return self.add_node(context, make_node, "loop", config, body=self.add_branch(context, in_loop=True))

    def add_parallel(self, context):
        lanes = [self.add_branch(context) for _ in range(self.choose(2, 3))]
        return self.add_parallel_node(context, self.choose("all", "any", "race", "all_settled"), lanes)

    def add_parallel_node(self, context, mode, lanes):
        join = self.add_node(context, make_node, "join")
        created = self.add_node(
            context, make_node, "parallel", {"mode": mode, "join": join["id"]}, lanes=lanes
        )
        self.workflow.joins[join["id"]] = created["id"]
        return created, join

    def add_concurrent_compensations(self, context):
        """Add a `try` that fails after a sibling registers a compensation, and can be cancelled midway."""
        try_node = self.add_node(context, make_node, "try")
        try_context = replace(context, tries=(*context.tries, try_node["id"]))
        steps = [
            self.add_undoable(try_context),
            self.add_undoable(try_context),
            self.add_wait(try_context),
            self.add_node(try_context, make_fail),
        ]
        try_node["next"]["body"] = [step["id"] for step in steps]
        lanes = [try_node["id"], self.add_undoable(context)["id"], self.add_branch(context)]
        return self.add_parallel_node(context, "all_settled", lanes)

    def add_choice(self, context):
        when, branch = "{{ vars.n % 2 == 0 }}", self.add_branch(context)
        if self.choose(True, False):
            return self.add_node(
                context, make_node, "condition", {"mode": "branch", "when": when}, true=branch
            )
        cases = [{"when": when, "port": "even"}]
        return self.add_node(context, make_node, "switch", {"mode": "branch", "cases": cases}, even=branch)


@st.composite
def workflows(draw):
    # Drawing each choice would shrink better, but gives mostly tiny workflows, which miss real bugs.
    builder = WorkflowBuilder(Random(draw(st.integers(0, 2**32))))
    starts = [builder.add_branch(NestingContext()) for _ in range(builder.choose(1, 2))]
    definition = builder.workflow.definition
    definition["threads"] = [{"name": start, "start": start} for start in starts]
    if builder.is_one_in(5):
        definition["timeout"] = builder.choose("2h", "15s", "40s")
    return builder.workflow
