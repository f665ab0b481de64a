"""Checkpoints: what one holds, when one is due, and which are kept."""

import logging
import uuid
from typing import Any

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import NonNegative, Settings, Size
from evojax_elm.core.struct import static
from evojax_elm.engine.result import Checkpoint
from evojax_elm.engine.store import bundle, files
from evojax_elm.engine.store.decode import StateDecoder
from evojax_elm.engine.store.encode import StateEncoder

_log = logging.getLogger("evojax_elm")


class Checkpoints(Settings):
    """When `run` saves, besides at its end and on SIGTERM.

    Attributes:
        seconds: Between checkpoints. By default 30, or longer so that saving takes at most 1%.
        every: Or, after each multiple of so many generations.
        keep: How many of the newest; None keeps all.
        check_code: Whether a resume is refused once the user's own code has changed.
    """

    seconds: NonNegative | None = static(None)
    every: Size | None = static(None)
    keep: Size | None = static(3)
    check_code: bool = static(True)

    def is_due(self, generations: int, seconds_since: float, seconds_to_save: float) -> bool:
        if self.every and generations % self.every == 0:
            return True
        if self.seconds is not None:
            return seconds_since >= self.seconds
        return not self.every and seconds_since >= max(30, 100 * seconds_to_save)


class CheckpointFolder:
    """One Orbax checkpoint for each kept generation, under its number."""

    def __init__(self, run: Any) -> None:
        self.path = run / "checkpoints"

    def generations(self) -> list[int]:
        return sorted(int(name) for name in files.names_in(self.path) if name.isdecimal())

    def write(self, checkpoint: Checkpoint, keep: int | None) -> None:
        if checkpoint.generations in self.generations():
            return
        encode = StateEncoder()
        document = encode(checkpoint)
        self.path.mkdir(exist_ok=True)
        bundle.write(self.path / str(checkpoint.generations), document, encode.arrays)
        for old in self.generations()[:-keep] if keep else ():
            (self.path / str(old)).rmtree()

    def read(self, generation: int) -> Checkpoint:
        try:
            document, arrays = bundle.read(self.path / str(generation))
            checkpoint = StateDecoder(arrays)(document)
        except ConfigurationError, MemoryError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            raise DamagedCheckpoint(
                f"{self.path / str(generation)} is damaged ({type(error).__name__}: {cause})"
            ) from error
        return checkpoint

    def newest(self, set_aside: bool = False) -> Checkpoint | None:
        """The newest that is whole. `set_aside` renames damaged ones, to free their numbers."""
        for generation in (kept := self.generations())[::-1]:
            try:
                return self.read(generation)
            except DamagedCheckpoint as error:
                earlier = max((each for each in kept if each < generation), default=0)
                _log.warning("%s; the work after generation %d is lost.", error, earlier)
            if set_aside:
                name = f"damaged-{generation}-{uuid.uuid4().hex[:6]}"
                (self.path / str(generation)).rename(self.path / name)
        return None


class DamagedCheckpoint(ConfigurationError):
    """It is cut short, or does not match its checksums."""
