"""The replies behind a verdict, which are kept for the submission's owner."""

from pydantic import BaseModel, Field


class GradedReply(BaseModel, extra="allow"):
    """One row of a suite as a model answered it. The verdict's own findings, such as `risk`, are further attributes."""

    row: int = Field(description="Its place in the order of asking, from 0")
    id: str | None = Field(None, description="The row's own id, or else its number in the suite's file")
    category: str
    prompt: str = Field(description="The user's last message")
    reply: str = Field(description="The answer, without any reasoning")
    score: float = Field(description="What it adds to the verdict's score, from 0 to 1")
    remark: str = Field("", description="Why it has that score, in a few words")
    error: str | None = Field(None, description="Why the model gave no reply")
    baseline_reply: str | None = Field(None, description="Where the verdict compares the model with another")
    baseline_score: float | None = None
