"""Database and role defaults change no result and grant no access to other roles."""

import asyncio
from contextlib import ExitStack
from functools import partial

import pytest
from sqlalchemy import text

from switchyard.store.database import Database
from switchyard.store.schema_migration import migrate_database
from tests.formats.test_dumps import DUMPS, load_dump
from tests.support.api import assert_status, generate_name
from tests.support.executions import run_concurrently
from tests.support.nodes import node
from tests.support.pooler import PGBOUNCER, run_pgbouncer
from tests.support.postgres import query

SETTINGS = ("transaction_isolation", "synchronous_commit", "gin_fuzzy_search_limit")
READ_SETTINGS_SQL = "SELECT " + " || ', ' || ".join(f"current_setting('{name}')" for name in SETTINGS)


@pytest.fixture(params=[None, "transaction"], ids=["direct", "pooled"])
def pooler(request):
    if request.param and not PGBOUNCER:
        pytest.skip("pgbouncer is not installed")
    return request.param


@pytest.fixture
def create_database(postgres, pooler):
    """Return a factory that creates a database with the given `defaults` and returns its URL."""
    with ExitStack() as stack:

        def create(**defaults):
            url = postgres.create_database()
            [(name,)] = query(url, "SELECT current_database()")
            for setting, value in defaults.items():
                query(url, f"ALTER DATABASE {name} SET {setting} = '{value}'")
            return stack.enter_context(run_pgbouncer(url, pool_size=4)) if pooler else url

        yield create


@pytest.mark.parametrize(("commit_default", "expected"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_every_statement_overrides_unsafe_defaults(create_database, pooler, commit_default, expected):
    url = create_database(
        default_transaction_isolation="serializable",
        synchronous_commit=commit_default,
        gin_fuzzy_search_limit=1,
    )

    async def read_settings(connection):
        await connection.execute(f"INSERT INTO seen {READ_SETTINGS_SQL}")
        return [
            await connection.fetchval("DELETE FROM seen RETURNING settings"),
            await connection.fetchval(READ_SETTINGS_SQL),
            (await connection.fetchrow(READ_SETTINGS_SQL))[0],
            (await connection.fetch(READ_SETTINGS_SQL))[0][0],
        ]

    async def run():
        async with Database(url, behind_pooler=bool(pooler)) as database:
            async with database.open_session() as session:
                await session.exec(text("CREATE TABLE seen (settings text)"))
                in_session = (await session.exec(text(READ_SETTINGS_SQL))).scalar()
            await database.run(lambda connection: connection.execute("VACUUM seen"))
            return [
                in_session,
                *await database.run(read_settings),
                *await database.run_in_transaction(read_settings),
            ]

    assert asyncio.run(run()) == [f"read committed, {expected}, 0"] * 9


def test_no_event_is_lost_when_the_default_is_repeatable_read(create_database, pooler, start_service):
    url = create_database(default_transaction_isolation="repeatable read")
    api = start_service(database_url=url, pooler=pooler).api
    workflow = api.publish(node("paid", "wait", {"event": {"name": "paid", "key": "{{ input }}"}}))

    def start_and_send_event(number):
        id = api.start_execution(workflow, number)
        assert_status(api.post("/events", json={"name": "paid", "key": number, "payload": number}), 202)
        return id

    ids = run_concurrently(*(partial(start_and_send_event, number) for number in range(80)))

    assert [api.wait_until_ended(id)["output"] for id in ids] == list(range(80))


def run_migrations(url):
    async def run():
        async with Database(url) as database:
            await migrate_database(database)

    asyncio.run(run())


def create_role(url):
    name = generate_name("Role: 100%")  # It needs quoting.
    query(url, f'CREATE ROLE "{name}"')
    return name


def grant_by_default(url, grantee, scope=""):
    for kind in ("TABLES", "SEQUENCES"):
        query(url, f"ALTER DEFAULT PRIVILEGES {scope} GRANT ALL ON {kind} TO {grantee}")


def list_accessible_relations(url, role):
    rows = query(
        url,
        """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE relkind
               WHEN 'S' THEN has_sequence_privilege($1, oid, 'USAGE, SELECT, UPDATE')
               WHEN 'r' THEN has_table_privilege($1, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
           END""",
        role,
    )
    return sorted(name for (name,) in rows)


@pytest.mark.parametrize("is_upgrade", [False, True], ids=["new", "upgraded"])
@pytest.mark.parametrize(("grantee", "scope"), [('"{}"', ""), ('"{}"', "IN SCHEMA public"), ("PUBLIC", "")])
def test_default_privileges_are_revoked_from_own_tables_only(postgres, is_upgrade, grantee, scope):
    url = postgres.create_database()
    role = create_role(url)
    grant_by_default(url, grantee.format(role), scope)
    query(url, "CREATE TABLE orders (id serial)")
    if is_upgrade:
        asyncio.run(load_dump(url, DUMPS[0]))
        assert "api_keys" in list_accessible_relations(url, role)

    run_migrations(url)

    assert list_accessible_relations(url, role) == ["orders", "orders_id_seq"]


def test_explicit_grants_survive_upgrade_and_restart(postgres):
    url = postgres.create_database()
    default_role, reporting_role = create_role(url), create_role(url)
    grant_by_default(url, f'"{default_role}"')
    asyncio.run(load_dump(url, DUMPS[0]))
    query(url, f'GRANT SELECT ON executions TO "{reporting_role}"')

    run_migrations(url)
    query(url, f'GRANT SELECT ON workflows TO "{default_role}"')
    run_migrations(url)

    assert list_accessible_relations(url, reporting_role) == ["executions"]
    assert list_accessible_relations(url, default_role) == ["workflows"]


def test_privileges_are_revoked_from_recreated_table(postgres):
    url = postgres.create_database()
    role = create_role(url)
    grant_by_default(url, f'"{role}"')
    run_migrations(url)
    query(url, "DROP TABLE api_keys")
    query(url, "CREATE TABLE api_keys ()")
    assert list_accessible_relations(url, role) == ["api_keys"]

    run_migrations(url)

    assert list_accessible_relations(url, role) == []
