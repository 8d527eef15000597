"""Revokes other roles' default privileges (`ALTER DEFAULT PRIVILEGES`) on Switchyard's relations.

Each relation is checked once, so a later explicit GRANT is preserved. A relation is identified by its OID, because
restoring a dump creates it again and so applies the default privileges again.
"""

from collections.abc import Collection
from typing import Final

import structlog
from sqlalchemy import Connection, text

log = structlog.get_logger()

# Records the relations that are new, and lists other roles' privileges on them. Only an owner can revoke.
_CHECK_NEW_RELATIONS: Final = text(
    """
    WITH tables AS (
        SELECT to_regclass(name)::oid AS oid FROM unnest(CAST(:tables AS text[])) AS name
    ), relations AS (
        SELECT oid, relname::text, relkind, relowner, relnamespace, relacl FROM pg_class
        WHERE pg_has_role(relowner, 'USAGE') AND (oid IN (SELECT oid FROM tables) OR relkind = 'S' AND oid IN (
            SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
              AND refclassid = 'pg_class'::regclass AND refobjid IN (SELECT oid FROM tables)
        )) AND (relname::text, oid::int8) NOT IN (SELECT name, oid FROM checked_relations)
    ), recorded AS (
        INSERT INTO checked_relations (name, oid) SELECT relname, oid::int8 FROM relations
        ON CONFLICT (name) DO UPDATE SET oid = excluded.oid
    )
    SELECT relations.oid::regclass::text AS relation,
           CASE WHEN granted.grantee = 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END AS role,
           string_agg(granted.privilege_type, ', ') AS privileges,
           (granted.grantor, granted.grantee, granted.privilege_type) IN (
               SELECT defaclrole, grantee, privilege_type FROM pg_default_acl, aclexplode(defaclacl)
               WHERE defaclnamespace IN (0, relnamespace) AND defaclobjtype = relkind
           ) AS is_default
    FROM relations, aclexplode(relacl) AS granted WHERE granted.grantee <> relowner
    GROUP BY relation, role, is_default
    """
)


def revoke_default_privileges(connection: Connection, tables: Collection[str]) -> None:
    """Call it in the transaction that creates `tables`, so that no other role ever has access."""
    grants = connection.execute(_CHECK_NEW_RELATIONS, {"tables": list(tables)}).all()
    for relation, role, privileges, is_default in grants:
        if is_default:
            # PostgreSQL has quoted the names. CASCADE also revokes what the role granted to others.
            connection.exec_driver_sql(f"REVOKE {privileges} ON {relation} FROM {role} CASCADE")
    if roles := sorted({grant.role for grant in grants if grant.is_default}):
        log.warning("revoked default privileges on Switchyard's tables", roles=roles)
    if roles := sorted({grant.role for grant in grants if not grant.is_default}):
        log.warning("kept privileges on Switchyard's tables that match no default privilege", roles=roles)
