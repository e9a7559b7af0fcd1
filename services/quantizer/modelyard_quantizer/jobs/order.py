"""What passes between the service and a job's process. It imports no torch, so that the service stays small."""

from dataclasses import dataclass
from pathlib import Path

from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import Artifact
from modelyard._domain.verdicts import FidelityVerdict
from modelyard_quantizer.settings import QuantizerSettings
from modelyard_quantizer.sources.upload import ClaimedUploads


@dataclass(frozen=True)
class Order:
    record: LiveRecord
    settings: QuantizerSettings
    scratch: Path
    # Where the artifact goes.
    prefix: str
    # The artifacts that may be reused, each with the hash of its manifest that its record pins.
    reusable: dict[str, str]
    uploads: ClaimedUploads | None = None


@dataclass(frozen=True)
class Result:
    # None where nothing was quantized.
    fidelity: FidelityVerdict | None
    # None where fidelity failed.
    artifact: Artifact | None
