"""An upload in the data store: its listing, and a file for each part. Every call blocks."""

import hashlib
from dataclasses import dataclass

from modelyard._domain.errors import InvalidInput, NotFound
from modelyard._domain.uploads import Listing
from modelyard._store.data import DataStore

UPLOADS = "uploads"
_LISTING = "listing.json"


@dataclass(frozen=True)
class UploadFiles:
    store: DataStore
    place: str

    def begin(self, listing: Listing) -> set[str]:
        """Safe to repeat. Gives the parts that it has already."""
        if _LISTING not in (names := self.names()):
            self.store.write(self._key(_LISTING), [listing.model_dump_json().encode()])
        return names

    def names(self) -> set[str]:
        return self.store.files(f"{UPLOADS}/{self.place}")

    def listing(self) -> Listing:
        return Listing.model_validate_json(self.store.read(self._key(_LISTING)))

    def is_complete(self) -> bool:
        names = self.names()
        return _LISTING in names and names >= self.listing().part_sizes.keys()

    def write_part(self, sha256: str, pieces: list[bytes]) -> None:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        if digest.hexdigest() != sha256:
            raise InvalidInput("the part does not have the checksum that it is named by", code="checksum_mismatch")
        self.store.write(self._key(sha256), pieces)

    def read_part(self, sha256: str) -> bytes:
        """A damaged part counts as not found."""
        content = self.store.read(self._key(sha256))
        if hashlib.sha256(content).hexdigest() != sha256:
            raise NotFound(f"the stored part {sha256} is damaged")
        return content

    def delete(self) -> None:
        self.store.delete(f"{UPLOADS}/{self.place}")

    def _key(self, name: str) -> str:
        return f"{UPLOADS}/{self.place}/{name}"
