import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt
from pydantic_settings import NoDecode

from modelyard._runtime.settings import Settings


def _split(value: Any) -> Any:
    """Lists may be written `1,2,4`, as on the command line, or as JSON."""
    if not isinstance(value, str):
        return value if isinstance(value, list | None) else [value]
    return json.loads(value) if value.lstrip().startswith("[") else value.replace(",", " ").split()


_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Concurrency = Annotated[int, Field(ge=1, le=10_000)]
_Rate = Annotated[float, Field(gt=0, le=10_000)]
_Shape = Annotated[str, Field(pattern=r"^[1-9][0-9]{0,6}:[1-9][0-9]{0,6}$")]
_Commas = BeforeValidator(_split)


class CheckerSettings(Settings):
    stress_requests: PositiveInt = Field(8, description="Requests in the stress check")
    stress_concurrency: _Concurrency = Field(4, description="How many of them are open at once")
    stress_output_tokens: PositiveInt = Field(16, description="The longest reply that they ask for")
    stress_request_timeout: _Positive = Field(60.0, description="Seconds that each may take")
    stress_time_limit: _Positive = Field(240.0, description="Seconds that all of them may take")

    profile_preset: Literal["laptop", "gpu"] = Field(
        "laptop", description="The profile's levels, shapes and repeats, where the settings below do not give them"
    )
    profile_concurrency: Annotated[list[_Concurrency] | None, NoDecode, _Commas] = Field(
        None, description="Concurrency levels, such as `1,2,4`"
    )
    profile_rates: Annotated[list[_Rate] | None, NoDecode, _Commas] = Field(
        None, description="Poisson arrival rates in requests a second, such as `0.5,1`"
    )
    profile_shapes: Annotated[list[_Shape] | None, NoDecode, _Commas] = Field(
        None, description="Input and output tokens, such as `288:96,1053:256`"
    )
    profile_requests: PositiveInt | None = Field(
        None, description="Requests in each repeat of a level; else two for each user, or 20 s of arrivals"
    )
    profile_repeats: PositiveInt | None = Field(None, description="Times that each level is measured")
    profile_warmup: int = Field(1, ge=0, description="Unmeasured requests before each shape's levels")
    profile_seed: int = Field(0, description="The seed of the arrival times")
    profile_latency_target: _Positive = Field(3.7, description="The mean latency at which throughput is reported")
    profile_request_timeout: _Positive = Field(120.0, description="Seconds that each profile request may take")
    profile_cool_celsius: _Positive = Field(45.0, description="Each level waits until all GPU cores are this cool")
    profile_cool_memory_celsius: _Positive = Field(55.0, description="And until their memory is this cool")
    profile_cool_time_limit: float = Field(30.0, ge=0, le=86_400, description="The longest such wait, in seconds")
    profile_pin_clocks_mhz: PositiveInt | None = Field(
        None, description="Pin GPU clocks to this while a level runs; needs root"
    )
