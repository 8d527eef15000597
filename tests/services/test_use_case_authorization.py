"""Every use case authorizes its own principal, so a new interface cannot forget to."""

import asyncio
import importlib
import inspect
import pkgutil
import re
from pathlib import Path
from uuid import uuid4

import pytest

import switchyard
from switchyard import services
from switchyard.engine.wait_tokens import WaitLink
from switchyard.services.auth import authorization
from switchyard.services.auth.authorization import ADMIN, ANONYMOUS, SYSTEM, LinkPrincipal, Principal
from switchyard.services.context import AppContext
from switchyard.store.waits import SigningExecution
from switchyard.values.errors import ForbiddenError

# An interface may call these without a principal.
PUBLIC_EXEMPTIONS = {
    "key_management.authenticate_key": "returns the principal",
    "link_authentication.authenticate_link": "returns the principal",
    "session_management.authenticate_session": "returns the principal",
    "webhooks.authenticate_webhook": "returns the principal",
    "webhooks.find_webhook": "finds the signature scheme to authenticate with",
    "session_management.sign_in_with_key": "takes the credential itself",
    "session_management.sign_in_with_link": "takes the credential itself",
    "session_management.sign_out": "takes the credential itself",
    "health.check_database": "the readiness check is public",
}
# No interface may call these.
INTERNAL_EXEMPTIONS = {
    "directory_sync.sync_directory": "runs at startup, as SYSTEM",
    "pause_sync.sync_stale_flags": "a background job",
    "task_delivery.reap_expired_leases": "a background job",
    "execution_queries.load_execution": "a step of authorized use cases",
    "execution_queries.load_progress": "a step of authorized use cases",
    "history_queries.iterate_entries": "a step of authorized use cases",
    "pause_sync.sync_workflow_flags": "a step of authorized use cases",
    "triggers.submit_start_request": "a step of authorized use cases",
    "key_management.get_principal_by_key_id": "a step of authentication",
    "key_management.require_active_key": "a step of authentication",
}


def find_functions_with_context():
    """Return the public functions and methods in `services` that take an `AppContext`, by name."""
    functions = {}
    for module_info in pkgutil.walk_packages(services.__path__, f"{services.__name__}."):
        module = importlib.import_module(module_info.name)
        classes = [member for _, member in inspect.getmembers(module, inspect.isclass)]
        for owner in (module, *classes):
            for name, function in inspect.getmembers(owner, inspect.isfunction):
                is_public = function.__module__ == module.__name__ and not name.startswith("_")
                if is_public and AppContext in function.__annotations__.values():
                    functions[f"{module.__name__.rpartition('.')[2]}.{function.__qualname__}"] = function
    return functions


FUNCTIONS = find_functions_with_context()
USE_CASES = sorted(FUNCTIONS.keys() - PUBLIC_EXEMPTIONS.keys() - INTERNAL_EXEMPTIONS.keys())


@pytest.mark.parametrize("name", USE_CASES)
def test_use_case_rejects_anonymous_principal_before_using_other_arguments(name):
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert [parameter for parameter in parameters if parameter != "self"][:2] == ["context", "principal"]
    assert parameters["principal"].annotation in (Principal, LinkPrincipal)
    assert parameters["principal"].default is inspect.Parameter.empty

    with pytest.raises(ForbiddenError):
        asyncio.run(FUNCTIONS[name](**dict.fromkeys(parameters) | {"principal": ANONYMOUS}))


def test_every_exemption_names_a_function():
    assert PUBLIC_EXEMPTIONS.keys() | INTERNAL_EXEMPTIONS.keys() <= FUNCTIONS.keys()


@pytest.mark.parametrize("package", ["api", "console", "web"])
def test_interface_calls_no_internal_function(package):
    names = "|".join(name.partition(".")[2] for name in INTERNAL_EXEMPTIONS)
    pattern = re.compile(rf"\b(?:{names})\b")
    paths = list((Path(switchyard.__file__).parent / package).rglob("*.py"))

    assert paths
    assert [(path.name, name) for path in paths for name in pattern.findall(path.read_text())] == []


def test_principal_without_key_id_does_not_own_executions_of_admin():
    execution = SigningExecution(**dict.fromkeys(SigningExecution._fields) | {"id": uuid4()})
    link_principal = authorization.create_link_principal(execution, WaitLink("approval", "review", "ana"))

    for principal in (ANONYMOUS, link_principal, authorization.create_webhook_principal("orders")):
        assert principal.key_id is None
        assert not principal.can_read_execution("orders", None)
        with pytest.raises(ForbiddenError):
            principal.get_owner_filter()
    assert ADMIN.can_read_execution("orders", None)
    assert SYSTEM.can_read_execution("orders", None)
