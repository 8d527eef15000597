"""Resolves waits, through a callback URL or by an operator action."""

from uuid import UUID

from msgspec import Raw, structs

from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.messages import WaitResolved
from switchyard.engine.rules import callbacks, operator_actions, wait_states
from switchyard.engine.rules.callbacks import CallbackOutcome
from switchyard.engine.rules.wait_states import WaitState
from switchyard.engine.snapshot import load_snapshot
from switchyard.engine.wait_tokens import get_node_id, get_token_execution_id
from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.orchestration.ended_execution import EndedExecution
from switchyard.orchestration.transaction import ExecutionTransaction, run_and_wake_scheduler
from switchyard.services import schemas
from switchyard.services.auth.authorization import LinkPrincipal, Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries
from switchyard.store import inbox, turns, waits
from switchyard.store.executions import ExecutionRow
from switchyard.store.waits import WaitResolution
from switchyard.values.json import Json, compute_fingerprint, encode
from switchyard.values.statuses import FINAL_STATE_BY_STATUS, EndStatus
from switchyard.values.value_store import NotLoadedError


async def receive_callback(context: AppContext, principal: LinkPrincipal, payload: Json) -> CallbackOutcome:
    principal.require_kind("callback_link")
    signer, key = principal.execution, principal.link.wait_key
    node = (await context.workflow_cache.get_graph(signer.workflow, signer.version)).nodes.get(
        get_node_id(key)
    )
    digest = compute_fingerprint(payload)
    if (payload_match := callbacks.match_payload(SYSTEM_ENVIRONMENT, node, payload)) is not True:
        wait_state, recorded_digest = await run_and_wake_scheduler(
            context.orchestration, read_wait_state, signer.id, key
        )
        return callbacks.classify_unmatched_callback(wait_state, recorded_digest, digest, payload_match)
    output = Raw(encode(payload))
    if await _resolve_open_wait(
        context, WaitResolution(signer.id, key, encode(WaitResolved(key, output=output)), digest)
    ):
        return "accepted"
    early_resolution = WaitResolution(
        signer.id, key, encode(WaitResolved(key, output=output, is_early=True)), digest
    )
    return await run_and_wake_scheduler(context.orchestration, _resolve_or_buffer_callback, early_resolution)


async def read_wait_state(
    transaction: ExecutionTransaction, id: UUID, key: str
) -> tuple[WaitState, bytes | None]:
    """Return the state of the wait `key` and the digest of its recorded resolution, if any."""
    id, wait_state = await _lock_wait_state(transaction, id, key)
    return wait_state, await waits.get_resolution_digest(transaction.connection, id, key)


async def _lock_wait_state(transaction: ExecutionTransaction, id: UUID, key: str) -> tuple[UUID, WaitState]:
    """Return the owning execution and the state of wait `key`. No turn can open it until the commit."""
    connection = transaction.connection
    locked = await inbox.lock_execution(connection, id)
    if locked is None:
        return id, "gone"
    execution = locked[0]
    if execution.status in FINAL_STATE_BY_STATUS:
        # It may have been retried since the link was verified.
        [signer] = await waits.find_signing_executions(connection, [get_token_execution_id(execution.secret)])
        if signer and signer.id != id:
            return await _lock_wait_state(transaction, signer.id, key)
        ended = await EndedExecution.load(transaction.context, connection, execution)
        return id, wait_states.get_state_in_ended_execution(ended.snapshot, ended.value_store, key)
    if await waits.is_open(connection, id, key):
        return id, "open"
    snapshot, value_store = load_snapshot(execution.snapshot)
    try:
        return id, wait_states.get_state_in_active_execution(snapshot, value_store, key)
    except NotLoadedError as missing:
        value_store.add_loaded(await turns.load_values(connection, id, missing.keys))
    return id, wait_states.get_state_in_active_execution(snapshot, value_store, key)


async def resolve_as_operator(
    context: AppContext,
    principal: Principal,
    id: UUID,
    node: str | None,
    wait: str | None,
    status: EndStatus,
    output: bytes,
) -> ExecutionRow:
    principal.require_scope("operate")
    await execution_queries.require_readable_execution(context, principal, id)
    node_id = get_node_id((wait or "").removeprefix(f"{id}.")) if node is None else node
    candidates = [
        (key, type)
        for key, type in await context.database.run(waits.list_node_waits, id, node_id)
        if wait in (None, schemas.format_wait_id(id, key))
    ]
    operator_actions.require_unambiguous_wait(node, len(candidates))
    for key, type in candidates:
        if get_awaited(type) is Awaited.DECISION and status == "completed":
            principal.require_scope("approve")
        resolution = operator_actions.create_resume_message(key, status, output, principal.name)
        if await _resolve_open_wait(context, WaitResolution(id, key, encode(resolution))):
            return await execution_queries.load_execution(context, id)
    raise operator_actions.create_not_waiting_error(node or wait or "")


async def _resolve_or_buffer_callback(
    transaction: ExecutionTransaction, resolution: WaitResolution
) -> CallbackOutcome:
    """Handle, under the execution's lock, a callback whose wait was not open at the first attempt."""
    connection = transaction.connection
    key = resolution.key
    id, wait_state = await _lock_wait_state(transaction, resolution.execution_id, key)
    resolution = structs.replace(resolution, execution_id=id)
    if wait_state == "open" and await waits.resolve_wait(connection, resolution):
        return "accepted"
    assert resolution.digest
    recorded_digest = await waits.get_resolution_digest(connection, id, key)
    outcome = callbacks.classify_matched_callback(wait_state, recorded_digest, resolution.digest)
    if outcome == "accepted":
        await waits.buffer_early_resolution(connection, resolution)
    return outcome


async def _resolve_open_wait(context: AppContext, resolution: WaitResolution) -> bool:
    """Resolve an open wait and enqueue its execution with the result. Return False if it is not open."""
    database = context.database
    is_resolved = await database.run_grouped(
        waits.try_resolve_waits, resolution, len(resolution.message)
    ) or await database.run(waits.resolve_wait, resolution)
    if is_resolved:
        context.notifier.notify_enqueued()
    return is_resolved
