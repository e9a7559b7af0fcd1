"""Settings that two or more services share. Each service adds its own in a subclass."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, FilePath, PositiveFloat, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from modelyard._domain.errors import InvalidInput, reasons_of
from modelyard._domain.names import NAME_PATTERN
from modelyard._domain.pipeline import DEFAULT_DEADLINES
from modelyard._domain.serving import OutsideEndpoint, ServingClass
from modelyard._domain.text import decode_text, pasting_fault, read_limited
from modelyard._runtime.trust import is_key_for, refuse_overreach

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
_LARGEST_FILE = 2**20


def _with_default_deadlines(given: dict[str, float]) -> dict[str, float]:
    if given.keys() - DEFAULT_DEADLINES:
        raise ValueError(f"the stages are {', '.join(DEFAULT_DEADLINES)}")
    return DEFAULT_DEADLINES | given


def config_file() -> Path:
    """`MODELYARD_CONFIG`, else `modelyard.toml` in the working directory, else the one in the home."""
    if named := os.environ.get("MODELYARD_CONFIG"):
        return Path(named).expanduser().absolute()
    here = Path("modelyard.toml").absolute()
    return here if here.exists() else _file_in_the_home()


def _file_in_the_home() -> Path:
    return Path(os.environ.get("MODELYARD_HOME") or "~/.modelyard").expanduser() / "modelyard.toml"


class Settings(BaseSettings):
    """Flags win over `MODELYARD_*` variables, which win over `modelyard.toml`."""

    model_config = SettingsConfigDict(
        env_prefix="MODELYARD_", env_ignore_empty=True, extra="ignore", protected_namespaces=()
    )

    # Each key that these settings send, and the settings that say where it goes, of which the first that is set counts.
    # The home says so through its `connection.json`.
    addresses_of_key: ClassVar[dict[str, tuple[str, ...]]] = {"nats_password": ("nats_url", "home")}

    home: AbsolutePath = Field(Path("~/.modelyard"), description="Where state lives")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged")
    host: str = Field("127.0.0.1", description="The address that a service's HTTP server binds")
    port: int = Field(0, ge=0, le=65535, description="Its port; 0 picks a free one")
    listen_fd: int | None = Field(None, ge=0, description="An inherited listening socket, used instead of those two")

    gateway_url: str | None = Field(None, description="The gateway that the CLI and the client talk to")
    api_key: SecretStr | None = Field(None, description="Their key")
    predictor_key: SecretStr | None = Field(None, description="The platform's own key, which predictors require")

    nats_url: SecretStr = Field(SecretStr("nats://127.0.0.1:4222"), description="NATS servers, comma-separated")
    nats_user: str | None = Field(None, description="The NATS user, unless the URL has one")
    nats_password: SecretStr | None = Field(None, description="That user's password")
    nats_ca_file: FilePath | None = Field(
        None, description="The CA that signed the servers' certificates; turns TLS on"
    )
    nats_cert_file: FilePath | None = Field(None, description="A client certificate, for mutual TLS")
    nats_key_file: FilePath | None = Field(None, description="That certificate's private key")

    store: Literal["folder", "s3"] = Field("folder", description="Where artifacts are kept")
    s3_endpoint_url: str | None = Field(None, description="An S3-compatible server to use in place of AWS")
    s3_region: str | None = Field(None, description="The buckets' region; by default the AWS configuration's")
    s3_model_bucket: str = Field("modelyard-models", description="The bucket for models; created when missing")
    s3_reward_bucket: str = Field("modelyard-rewards", description="The bucket for reward models; likewise")
    disk_reserve_bytes: int = Field(
        2**30, ge=0, description="The space that model files leave free on the home's disk, for NATS"
    )
    upload_expiry_seconds: float = Field(
        24 * 3600, gt=0, description="How long an upload stays that no submission needs"
    )
    serving_classes: dict[str, ServingClass] = Field(
        {"default": ServingClass()}, description="The classes that `serving.class` may name"
    )
    endpoints: dict[Annotated[str, Field(pattern=NAME_PATTERN)], OutsideEndpoint] = Field(
        {}, description="Outside models that a baseline or a judge may name"
    )
    judge: str | None = Field(
        None,
        description="The safety judge: a guard model's id, alias or endpoint, a classifier's hub repo or folder, "
        "`light`, or `guard` or `moderation` at `judge_url`; else `unitary/toxic-bert`",
    )
    kv_cache_mib: int = Field(1024, ge=1, description="Memory for a model's attention cache on the CPU engines")
    vllm_program: str | None = Field(None, description="vLLM's `vllm` program, where it has an environment of its own")

    max_attempts: int = Field(3, ge=1, description="Tries at a stage before it fails")
    retry_delay: float = Field(2.0, ge=0, description="Seconds before the second try; it doubles with each further one")
    stage_deadlines: Annotated[dict[str, PositiveFloat], AfterValidator(_with_default_deadlines)] = Field(
        DEFAULT_DEADLINES, description="Seconds that a stage may work, or a required verdict (`evaluate`) may take"
    )
    lease_seconds: float = Field(15.0, ge=1, description="How long a dead worker's work stays locked")
    sweep_seconds: float = Field(60.0, gt=0, description="Seconds between searches for orphaned services and files")
    take_turns: bool = Field(False, description="Keep measurements apart from heavy work; `up` turns it on")

    @classmethod
    def load(cls, **flags: object) -> Self:
        """Read every source, with a flag of None meaning that it was not given."""
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            settings = cls(**given)  # type: ignore[arg-type]
        except ValidationError as error:
            raise InvalidInput([f"setting {reason}" for reason in reasons_of(error)], code="invalid_setting") from None
        except SettingsError as error:
            raise InvalidInput(f"{error}: lists and tables are written as JSON", code="invalid_setting") from None
        path = config_file()
        file = {name.lower(): value for name, value in read_config(path).items()} if path.is_file() else {}
        outer = [given, EnvSettingsSource(cls)()]
        if not os.environ.get("MODELYARD_CONFIG") and path.parent.resolve() != _file_in_the_home().parent.resolve():
            refuse_overreach(path, file, outer[1] | outer[0], cls.addresses_of_key)
        for key, (address, *_) in cls.addresses_of_key.items():
            if not is_key_for(key, address, [*outer, file]):
                setattr(settings, key, None)
        return settings

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, _TomlSource(settings_cls, config_file())


class _TomlSource(TomlConfigSettingsSource):
    def _read_file(self, file_path: Path) -> dict[str, object]:  # type: ignore[override]
        return read_config(file_path)


def read_config(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            return tomllib.loads(text := decode_text(read_limited(file, _LARGEST_FILE)))
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path}: {pasting_fault(text) or error}", code="invalid_setting") from None
    except (OSError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {error}", code="invalid_setting") from None
