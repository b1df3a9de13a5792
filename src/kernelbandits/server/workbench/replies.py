"""What the replies about a server's studies hold."""

from datetime import datetime

from pydantic import BaseModel, Field


class Summary(BaseModel):
    """Where a study stands, in the words of its page."""

    told: int = Field(description="The count of results.")
    pending: int
    best: str
    advice: str
    stop: bool | None = Field(description="Whether the advice is to stop; null while there is none.")


class Entry(BaseModel):
    """One of the server's studies."""

    name: str
    archived: bool
    changed: datetime | None = Field(description="When it was last written to, if that is known.")
    summary: Summary | None = Field(description="Null while it is first worked out, or if there is a `problem`.")
    current: bool = Field(description="False while the summary does not yet allow for the last change.")
    problem: str | None = Field(description="Why the study cannot be opened.")


class Entries(BaseModel):
    """In the order of their names."""

    studies: list[Entry]
