"""The user's own function as a model."""

import concurrent.futures
import types
from collections.abc import Callable
from typing import Any

from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.programs.models.protocol import Answer, Deliver, Model, Reply, Request, Silence


class FunctionModel(Model):
    """A Python function in a model's place.

    Attributes:
        f: From the prompt's text to the reply's.
        concurrency: How many threads call it.
    """

    f: Callable[..., Any] = static()
    concurrency: Size = static(1)

    @property
    def label(self) -> str:
        return getattr(self.f, "__name__", type(self.f).__name__)

    def arguments(self) -> dict[str, Any]:
        """The fields of a partial or an object are not stored, since one may be a key."""
        is_plain = isinstance(self.f, types.FunctionType)
        return super().arguments() | ({} if is_plain else {"f": lambda prompt: self.f(prompt)})

    def connect(self) -> Answer:
        def answer(requests: list[Request], deliver: Deliver, stopping: Callable[[], bool]) -> None:
            def one(request: Request) -> None:
                if not stopping():
                    deliver(request, self._reply(request.prompt))

            with concurrent.futures.ThreadPoolExecutor(self.concurrency) as threads:
                list(threads.map(one, requests))

        return answer

    def _reply(self, prompt: str) -> Reply | Silence:
        try:
            text = self.f(prompt)
        except Exception as error:
            return Silence(f"it raised {type(error).__name__}: {error}")
        return Reply(text) if isinstance(text, str) else Silence("it must return a string")
