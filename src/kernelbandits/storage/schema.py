"""The tables, which are the same in every format, and the statements that both databases share."""

from sqlalchemy import (
    BigInteger,
    Column,
    Executable,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    func,
    select,
)
from sqlalchemy import literal_column as sql

FORMAT = 2

metadata = MetaData()
studies = Table(
    "kernelbandits_studies",
    metadata,
    Column("name", Text, primary_key=True),
    Column("format", Integer, nullable=False),
    Column("id", BigInteger, nullable=False),
    Column("crc", BigInteger, nullable=False),
    Column("header", LargeBinary, nullable=False),
)
heads = Table(
    "kernelbandits_heads",
    metadata,
    Column("study", BigInteger, primary_key=True, autoincrement=False),
    Column("length", BigInteger, nullable=False),
    Column("crc", BigInteger, nullable=False),
    Column("crc_sum", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
events = Table(
    "kernelbandits_events",
    metadata,
    Column("study", BigInteger, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("crc", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

_named = studies.c.name == bindparam("name")
_own_head = heads.c.study == bindparam("id")
_own_events = events.c.study == bindparam("id")

GET_FORMAT = select(studies.c.format).where(_named)
SET_FORMAT = studies.update().where(studies.c.id == bindparam("study"))
GET_STUDY = select(studies.c.id, studies.c.crc, studies.c.header).where(_named)
GET_HEAD = select(heads.c.length, heads.c.crc, heads.c.crc_sum).where(_own_head)
LOCK_HEAD = GET_HEAD.with_for_update()
SET_HEAD = heads.update().where(_own_head)
GET_CRC = select(events.c.crc).where(_own_events, events.c.seq == bindparam("seq"))
AUDIT = GET_HEAD.add_columns(
    select(func.count()).where(_own_events).scalar_subquery(),
    select(func.coalesce(func.sum(events.c.crc), 0)).where(_own_events).scalar_subquery(),
)


def get_range(joined_bodies: str) -> Executable:
    """Count and join the events from `start` up to `stop`, given the dialect's aggregate."""
    return select(func.count(), sql(joined_bodies)).where(
        _own_events, events.c.seq >= bindparam("start"), events.c.seq < bindparam("stop")
    )
