"""SQL fragments that force the query planner to use an index."""


def build_index_lookup(column: str, value: str) -> str:
    """Return SQL for `column = value` in a form that forces a join to use the index on `column`.

    On an empty table a full scan looks as cheap as a lookup, and that plan would stay cached once the table
    has grown. Only a nested loop can execute this form.
    """
    return f"{column} = ANY(ARRAY[{value}])"


def build_first_value_query(column: str, rows: str, order: str = "ASC") -> str:
    """Return SQL for the first `column` in `rows` (`table WHERE …`). A plan for `min` could scan them all."""
    return f"(SELECT {column} FROM {rows} ORDER BY {column} {order} LIMIT 1)"


def build_distinct_values_cte(column: str, table: str, condition: str) -> str:
    """Return a CTE `distinct_values(value)`: a loose index scan of `column`, ending with a NULL row."""
    rows = f"{table} WHERE {condition}"
    return f"""RECURSIVE distinct_values(value) AS (
        SELECT {build_first_value_query(column, rows)}
        UNION ALL
        SELECT {build_first_value_query(column, f"{rows} AND {column} > value")}
        FROM distinct_values WHERE value IS NOT NULL
    )"""


def build_execution_match(table: str, source: str = "new") -> str:
    return build_index_lookup(f"{table}.execution_id", f"{source}.execution_id")


def build_wait_match(table: str, source: str = "new") -> str:
    """Return the join condition for a `table` whose key is an execution id and a wait key."""
    return f"{build_execution_match(table, source)} AND {table}.key = {source}.key"
