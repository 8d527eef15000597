"""Test secrets, an `http` node builder, and helpers that detect leaked secrets."""

from tests.support.nodes import node

# Each secret contains SECRET_MARKERS[0], which no escaping changes. The other markers are its Base64 forms.
SECRETS = {
    "PLAIN": "k7q9k7q9k7q9k7q9",
    "ODD": "k7q9k7q9 /+&=%\"'<ż>\\(k7q9k7q9)",
    "JSON": '{"token": "k7q9k7q9k7q9-inner"}',
    "ADDRESS": "k7q9k7q9k7q9@refused.example",
    "SIGNING": "k7q9k7q9k7q9-signing",
}
SECRET_MARKERS = (b"k7q9", b"azdxOWs3", b"s3cTlrN3", b"N3E5azdx")

_NODE_FIELDS = {"timeout", "retry", "rate", "sensitive", "output", "next", "guards"}
_TEXT_TO_BYTES_SQL = """convert_to("{}"::text, 'UTF8')"""


def build_http_node(url, id="call", **config):
    """Return an `http` node. Keywords in `_NODE_FIELDS` become node fields; the rest become its config."""
    fields = {name: config.pop(name) for name in config.keys() & _NODE_FIELDS}
    return node(id, "http", {"url": url, **config}, **fields)


def get_status_and_code(execution):
    return execution["status"], execution["error"]["code"]


def find_tables_containing(service, *markers):
    """Return the names of the tables in which any column contains one of `markers`."""
    columns = service.query(
        "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'public'"
    )
    cast_by_type = {"bytea": '"{}"'}
    values_sql = " UNION ALL ".join(
        f"SELECT '{table}' AS name, {cast_by_type.get(type, _TEXT_TO_BYTES_SQL).format(column)} AS cell FROM {table}"
        for table, column, type in columns
    )
    rows = service.query(
        f"SELECT DISTINCT name FROM ({values_sql}) AS cells, unnest($1::bytea[]) AS mark"
        " WHERE position(mark IN cell) > 0",
        markers,
    )
    return sorted(name for (name,) in rows)


def fetch_visible_data(api, id):
    return b"".join(
        api.get(f"/executions/{id}{suffix}").content for suffix in ("", "/nodes", "/events", "/actions")
    )
