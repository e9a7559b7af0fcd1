from typing import Annotated

from pydantic import Field

from modelyard._runtime.settings import Settings


class QuantizerSettings(Settings):
    quantizer_jobs: int = Field(1, ge=1, description="Models that one quantizer works on at once")
    max_source_bytes: int = Field(
        200 * 2**30, gt=0, description="The most bytes of weights that a submitted checkpoint may have"
    )
    hub_cache_bytes: int | None = Field(
        None, ge=0, description="Keep hub downloads in the home, up to this size, unless `HF_HOME` names your cache"
    )
    allowed_private_repos: list[str] = Field(
        [], description="Hub repos, as patterns such as `acme/*`, that developers may read with the operator's token"
    )
    allowed_s3_sources: list[Annotated[str, Field(pattern=r"^s3://[^/]+")]] = Field(
        [], description="The `s3://bucket/prefix/` locations that checkpoints may be submitted from"
    )
