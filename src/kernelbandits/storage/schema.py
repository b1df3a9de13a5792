"""The tables, which are the same in every format, and the statements that both databases share.

Statements mark their parameters with `?`, as SQLite does.
"""

FORMAT = 2

STUDIES = "kernelbandits_studies"
HEADS = "kernelbandits_heads"
EVENTS = "kernelbandits_events"
CHECKPOINTS = "kernelbandits_checkpoints"  # made when it is first needed
CATALOG = "kernelbandits_catalog"  # in PostgreSQL, made by a server of all its studies

ADD_STUDY = f"INSERT INTO {STUDIES} (name, format, id, crc, header) VALUES (?, ?, ?, ?, ?)"
GET_STUDY = f"SELECT id, crc, header FROM {STUDIES} WHERE name = ?"
GET_FORMAT = f"SELECT format FROM {STUDIES} WHERE name = ?"
SET_FORMAT = f"UPDATE {STUDIES} SET format = ? WHERE id = ?"
ADD_HEAD = f"INSERT INTO {HEADS} (length, crc, crc_sum, study) VALUES (?, ?, ?, ?)"
GET_HEAD = f"SELECT length, crc, crc_sum FROM {HEADS} WHERE study = ?"
SET_HEAD = f"UPDATE {HEADS} SET length = ?, crc = ?, crc_sum = ? WHERE study = ?"
ADD_EVENT = f"INSERT INTO {EVENTS} (study, seq, crc, body) VALUES (?, ?, ?, ?)"
GET_CRC = f"SELECT crc FROM {EVENTS} WHERE study = ? AND seq = ?"
ADD_CHECKPOINT = f"INSERT INTO {CHECKPOINTS} (study, start, length, version, crc, body) VALUES (?, ?, ?, ?, ?, ?)"
GET_CHECKPOINT = f"SELECT length, crc, body FROM {CHECKPOINTS} WHERE study = ? AND version = ? ORDER BY start"
GET_CHECKPOINT_LENGTH = f"SELECT length, version FROM {CHECKPOINTS} WHERE study = ? AND start = 0"
DROP_CHECKPOINT = f"DELETE FROM {CHECKPOINTS} WHERE study = ?"
AUDIT = f"""
    SELECT length, crc, crc_sum,
        (SELECT count(*) FROM {EVENTS} WHERE study = ?), (SELECT coalesce(sum(crc), 0) FROM {EVENTS} WHERE study = ?)
    FROM {HEADS} WHERE study = ?
"""

CREATE_CATALOG = f"""CREATE TABLE {CATALOG} (
    study BIGINT NOT NULL, archived BOOLEAN NOT NULL DEFAULT FALSE, length BIGINT, changed TIMESTAMPTZ,
    PRIMARY KEY (study)
)"""
SET_ARCHIVED = f"""
    INSERT INTO {CATALOG} (study, archived) VALUES (?, ?)
    ON CONFLICT (study) DO UPDATE SET archived = excluded.archived
"""
SET_CHANGED = f"""
    INSERT INTO {CATALOG} (study, length, changed) VALUES (?, ?, clock_timestamp())
    ON CONFLICT (study) DO UPDATE SET length = excluded.length, changed = excluded.changed
"""
LIST_STUDIES = f"SELECT name, id, length, FALSE, NULL FROM {STUDIES} JOIN {HEADS} ON study = id"
# The time is not that of the last change if a writer that notes none has added events since.
LIST_CATALOG = f"""
    SELECT name, id, head.length, archived,
        CASE WHEN entry.length = head.length THEN extract(epoch FROM changed)::float8 END
    FROM {STUDIES} JOIN {HEADS} head ON head.study = id LEFT JOIN {CATALOG} entry ON entry.study = id
"""


def create_tables(binary: str, options: str = "") -> list[str]:
    """`binary` is the dialect's type for bytes, and `options` follow the tables that are read by their keys."""
    return [
        f"""CREATE TABLE {EVENTS} (
            study BIGINT NOT NULL, seq BIGINT NOT NULL, crc BIGINT NOT NULL, body {binary} NOT NULL,
            PRIMARY KEY (study, seq)
        ) {options}""",
        f"""CREATE TABLE {HEADS} (
            study BIGINT NOT NULL, length BIGINT NOT NULL, crc BIGINT NOT NULL, crc_sum BIGINT NOT NULL,
            PRIMARY KEY (study)
        ) {options}""",
        f"""CREATE TABLE {STUDIES} (
            name TEXT NOT NULL, format INTEGER NOT NULL, id BIGINT NOT NULL, crc BIGINT NOT NULL,
            header {binary} NOT NULL,
            PRIMARY KEY (name)
        )""",
    ]


def create_checkpoints(binary: str) -> str:
    """A row holds a part of a checkpoint's body, from the byte `start` on."""
    return f"""CREATE TABLE IF NOT EXISTS {CHECKPOINTS} (
        study BIGINT NOT NULL, start BIGINT NOT NULL, length BIGINT NOT NULL, version TEXT NOT NULL,
        crc BIGINT NOT NULL, body {binary} NOT NULL,
        PRIMARY KEY (study, start)
    )"""


def get_range(joined_bodies: str) -> str:
    """Count and join a study's events from one number up to another, given the dialect's aggregate."""
    return f"SELECT count(*), {joined_bodies} FROM {EVENTS} WHERE study = ? AND seq >= ? AND seq < ?"
