"""All the models of a run, behind its journal."""

import concurrent.futures
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evojax_elm.core.attendant import Journal
from evojax_elm.core.errors import ModelError
from evojax_elm.programs.models.protocol import Model, Reply, Request, Silence

_MOST_SILENCES, _BYTES_A_TOKEN = 8, 3

_log = logging.getLogger("evojax_elm")


class Call(NamedTuple):
    model: int
    request: Request


class Answered(NamedTuple):
    parent: int
    model: str
    reply: Reply | None


class Panel:
    def __init__(self, models: Sequence[Model], journal: Journal, first_handle: int) -> None:
        self._models, self._journal = models, journal
        self._connections = [model.connect() for model in models]
        self._silences: list[int | None] = [None] * len(models)  # In a row, since a first answer.
        self._warned: set[int] = set()
        self._is_closed = False
        # By handle and not by prompt, since an evaluator need not say the same thing twice.
        self._paid = {
            entry["program"]: Answered(
                entry["parent"],
                entry["model"],
                Reply(entry["reply"], entry["tokens"], entry["cut"]),
            )
            for entry in journal.entries()
            if entry["program"] >= first_handle
        }

    def answers(self, calls: list[Call], stopping: Callable[[], bool]) -> Iterator[Answered | None]:
        """In order, as they come. None for a call that was not made, since the run is stopping."""
        due = [call for call in calls if call.request.handle not in self._paid]
        slots = {call.request.handle: concurrent.futures.Future[Answered | None]() for call in due}
        faults: list[BaseException] = []

        def consult(model: int) -> None:
            mine, heard = [x.request for x in due if x.model == model], list[Reply | Silence]()

            def deliver(request: Request, answer: Reply | Silence) -> None:
                heard.append(answer)
                slots[request.handle].set_result(self._noted(model, request, answer))

            try:
                self._connections[model](
                    mine, deliver, lambda: bool(faults) or self._is_closed or stopping()
                )
                self._check_alive(model, heard)
            except BaseException as fault:
                faults.append(fault)
            for request in mine:
                if not slots[request.handle].done():
                    slots[request.handle].set_result(None)

        # Daemons, so that a second Ctrl-C need not wait for a server.
        asked = {call.model for call in due}
        threads = [threading.Thread(target=consult, args=(x,), daemon=True) for x in asked]
        for thread in threads:
            thread.start()
        for _, request in calls:
            yield self._paid.pop(request.handle, None) or slots[request.handle].result()
        for thread in threads:
            thread.join()
        for fault in faults:
            if isinstance(fault, ModelError):
                raise fault
            raise ModelError(f"a model raised {type(fault).__name__}: {fault}") from fault

    def close(self) -> None:
        self._is_closed = True

    def _noted(self, model: int, request: Request, answer: Reply | Silence) -> Answered:
        label = self._models[model].label
        if isinstance(answer, Silence):
            if model not in self._warned:
                self._warned.add(model)
                _log.warning("%s gave no answer (%s). That costs one call.", label, answer.cause)
            return Answered(request.parent, label, None)
        text = answer.text.encode(errors="replace")
        tokens = answer.tokens or (len(request.prompt.encode()) + len(text)) // _BYTES_A_TOKEN
        reply = Reply(text.decode(), tokens, answer.is_cut)
        if not self._is_closed:
            self._journal.add(
                {"program": request.handle, "parent": request.parent, "model": label}
                | {"prompt": request.prompt, "reply": reply.text}
                | {"tokens": tokens, "cut": reply.is_cut}
            )
        return Answered(request.parent, label, reply)

    def _check_alive(self, model: int, heard: list[Reply | Silence]) -> None:
        """A model that no longer answers must not use the run's calls up."""
        silences, before = (
            [each for each in heard if isinstance(each, Silence)],
            self._silences[model],
        )
        if len(silences) < len(heard):
            self._silences[model] = 0
        elif silences and (before is None or before + len(silences) >= _MOST_SILENCES):
            raise ModelError(
                f"{self._models[model].label} does not answer ({silences[-1].cause}); mend that, "
                "and resume"
            )
        elif before is not None:
            self._silences[model] = before + len(silences)
