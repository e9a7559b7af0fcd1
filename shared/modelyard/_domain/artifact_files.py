"""An artifact's files, as a manifest lists them and as a client is told of them."""

from pydantic import BaseModel, Field, field_validator

from modelyard._domain.errors import Unavailable
from modelyard._domain.names import stays_inside
from modelyard._domain.uploads import Sha256

MANIFEST_NAME = "manifest.json"
GGUF_FILE = "model.gguf"


class ListedFile(BaseModel):
    name: str
    bytes: int
    sha256: Sha256

    @field_validator("name")
    @classmethod
    def _stays_inside_the_artifact(cls, name: str) -> str:
        if name == MANIFEST_NAME or not stays_inside(name):
            raise ValueError("must be the relative path of a file inside the artifact")
        return name


class ArtifactFiles(BaseModel):
    """What there is to pull."""

    id: str
    files: list[ListedFile]
    modelfile: str | None = Field(None, description="For Ollama, where there is a GGUF")
    modelfile_caveats: list[str] = Field([], description="How Ollama will differ from Modelyard")


def damaged(artifact: str, cause: str) -> Unavailable:
    return Unavailable(f"the artifact {artifact} is damaged: {cause}", code="artifact_damaged")
