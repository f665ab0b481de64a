"""The host's half of ELM: from elites to prompts, and from replies to programs and arrays."""

import concurrent.futures
import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from evojax_elm.core.attendant import Attendant, Duty, Exhausted
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.trees import take
from evojax_elm.programs.contracts import contract_for
from evojax_elm.programs.edits import Unusable, child_of
from evojax_elm.programs.models.panel import Answered, Call, Panel
from evojax_elm.programs.models.protocol import Model, Request
from evojax_elm.programs.prompts import prompt
from evojax_elm.programs.refinery import NO_PROGRAM, TALLIED, Built, ELMState, Refinery
from evojax_elm.programs.sandbox.running import ProgramError, Workshop, printable
from evojax_elm.programs.sandbox.settings import Sandbox
from evojax_elm.programs.store import Program, ProgramStore, identity

_TEMPLATE_TOKENS = 64  # What a server may wrap a prompt in.

Building = concurrent.futures.Future[tuple[Any, str]]


class Breeder(Attendant):
    def __init__(
        self,
        refinery: Refinery,
        models: Sequence[Model],
        sandbox: Sandbox,
        seeds: Sequence[str],
        instruction: str | None,
        duty: Duty,
    ) -> None:
        super().__init__()
        self._refinery, self._models, self._duty, spec = refinery, models, duty, duty.task.spec
        blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), refinery.genome_shapes(spec))
        encoding = refinery.encoding_for(spec).inner
        self._contract = contract = contract_for(spec)(duty.task, encoding, blank.product)
        seeds, instruction = (
            seeds or (contract.seed_program or "",),
            instruction or contract.instruction,
        )
        if not (seeds[0] and instruction):
            raise ConfigurationError(
                f"ELM needs a seed_program and an instruction for {duty.task.label}; give both. "
                + contract.rules
            )
        self._brief = f"{instruction}\n{contract.rules}".strip()
        self._programs: list[Program] = []
        self._known: dict[bytes, int] = {}
        self._failures: dict[int | None, str] = {}  # Of each parent's latest child.
        self._calls = self._tokens = 0
        for program in duty.host_state.programs if duty.host_state else ():
            self._add(program)

        with contextlib.ExitStack() as opened:
            self._panel = Panel(models, duty.journal, len(self._programs))
            opened.callback(self._panel.close)
            self._workshop = opened.enter_context(Workshop(sandbox))
            # Before anything compiles or is paid for.
            self._workshop.submit("", lambda program: None).result()
            self._seeds = {} if self._programs else self._built_seeds(seeds)
            self.push(opened.pop_all())

    def attend(self, key: Array, generation: int, state: ELMState) -> ELMState | None:
        if self._seeds:
            products, self._seeds = self._seeds, {}
            handles = np.resize(list(products), self._refinery.programs).tolist()
            return self._proposing(state, handles, products, [], generations=1)
        self._take_scores(state)
        calls = self._affordable(self._planned(key, state))
        children: list[tuple[Program, Building | None]] = []
        fresh: dict[bytes, int] = {}
        for answered in self._panel.answers(calls, self._duty.stopping):
            if answered is not None:
                children.append(self._begun(answered, generation, children, fresh))
        if len(children) < len(calls):
            return None

        first, products = len(self._programs), {}
        for program, product in [_finished(*child) for child in children]:
            if product is not None:
                products[len(self._programs)] = product
            self._add(program)
        handles = list(range(first, first + self._refinery.programs))
        length = self._refinery.round_length
        return self._proposing(state, handles, products, self._programs[first:], length)

    def host_state(self, state: ELMState) -> ProgramStore:
        self._take_scores(state)
        # Seeds that were never proposed are built again on a resume.
        return ProgramStore(() if self._seeds else tuple(self._programs))

    def keepsakes(self, state: ELMState) -> dict[str, Any]:
        store = self.host_state(state)
        columns = ("parent", "generation", "outcome", "fitness", "tokens")
        table = {"program": range(len(store.programs))} | {
            name: [getattr(each, name) for each in store.programs] for name in columns
        }
        archives = jax.device_get((state.archive, state.program_archive))
        elites = {int(x) for each in archives for x in each.genomes.program[each.occupied]}
        texts = {f"programs/{handle}.py": store.programs[handle].text for handle in elites}
        return {"programs.csv": table, "best_program.py": store.best_program.text} | texts

    def _built_seeds(self, seeds: Sequence[str]) -> dict[int, Any]:
        products = {}
        for text in seeds:
            try:
                product, feedback = self._workshop.submit(text, self._contract.build).result()
            except ProgramError as error:
                raise ConfigurationError(
                    f"the seed program fails: {error}. Correct that, since all others come from it"
                ) from error
            products[len(self._programs)] = product
            self._add(Program(text, "valid", generation=0, feedback=feedback))
        return products

    def _add(self, program: Program) -> None:
        if program.text:
            self._known.setdefault(identity(program.text), len(self._programs))
        has_failed = program.outcome in ("failed", "bad_edit")
        self._failures[program.parent] = program.feedback if has_failed else ""
        if program.model is not None and program.generation >= self._duty.since:
            self._calls, self._tokens = self._calls + 1, self._tokens + program.tokens
        self._programs.append(program)

    def _take_scores(self, state: ELMState) -> None:
        """Of the latest proposals, once the device has given them."""
        if state.is_fresh or self._seeds:
            return
        found = jax.device_get((state.proposals.program, state.is_usable, state.own_fitness))
        for handle, is_valid, fitness in zip(*(each.tolist() for each in found), strict=True):
            if handle != NO_PROGRAM and is_valid:
                self._programs[handle] = self._programs[handle]._replace(fitness=fitness)
            elif handle != NO_PROGRAM:
                self._programs[handle] = self._programs[handle]._replace(outcome="invalid")

    def _planned(self, key: Array, state: ELMState) -> list[Call]:
        archive = state.program_archive
        elites = np.asarray(archive.genomes.program)[archive.table()["cell"]].tolist()
        if not elites:
            raise ConfigurationError(
                f"{self._duty.task.label} gives what the seed program builds no finite fitness; "
                "start from another"
            )
        weights = np.array([model.weight for model in self._models])
        rng, calls = np.random.default_rng(jax.random.key_data(key).tolist()), []
        for handle in range(len(self._programs), len(self._programs) + self._refinery.programs):
            index = int(rng.choice(len(weights), p=weights / weights.sum()))
            # Calls are dear, so the fittest quarter of the elites gets half of them.
            model, parent = self._models[index], elites[int(len(elites) * rng.random() ** 2)]
            drawn = rng.choice(elites, min(model.inspirations + 1, len(elites)), replace=False)
            others = [x for x in dict.fromkeys([elites[0], *drawn.tolist()]) if x != parent]
            text = prompt(
                self._brief,
                self._programs[parent],
                [self._programs[each] for each in others[: model.inspirations]],
                self._failures.get(parent),
                edits=rng.random() < model.edits,
            )
            seed = int(rng.integers(2**31))
            calls.append(
                Call(index, Request(handle, parent, self._programs[parent].text, text, seed))
            )
        return calls

    def _affordable(self, calls: list[Call]) -> list[Call]:
        """Those that cannot pass a limit, even at a token for each byte and the longest reply."""
        if self._calls >= self._duty.calls:
            raise Exhausted("calls")
        most = [
            len(request.prompt.encode()) + _TEMPLATE_TOKENS + self._models[model].max_tokens
            for model, request in calls
        ]
        count = sum(
            self._tokens + total <= self._duty.tokens for total in itertools.accumulate(most)
        )
        if not count:
            raise Exhausted("tokens")
        return calls[: int(min(count, self._duty.calls - self._calls))]

    def _begun(
        self, answered: Answered, generation: int, siblings: list[Any], fresh: dict[bytes, int]
    ) -> tuple[Program, Building | None]:
        """The record so far, and the program's run if it is a new one."""
        parent, model, reply = answered
        program = Program("", "unanswered", generation, parent, model)
        if reply is None:
            return program, None
        program = program._replace(tokens=reply.tokens or 0)
        handle, earlier = len(self._programs) + len(siblings), parent - len(self._programs)
        # In a journal from a run with other limits, rounds may have ended elsewhere.
        source = self._programs[parent] if earlier < 0 else siblings[earlier][0]
        try:
            text = child_of(source.text, reply.text, reply.is_cut)
        except Unusable as error:
            return program._replace(outcome=error.outcome, feedback=printable(str(error))), None
        program, name = program._replace(text=text), identity(text)
        if (twin := self._known.get(name, fresh.setdefault(name, handle))) != handle:
            return program._replace(outcome="duplicate", feedback=f"it is program {twin}"), None
        return program, self._workshop.submit(text, self._contract.build)

    def _proposing(
        self,
        state: ELMState,
        handles: list[int],
        products: dict[int, Any],
        called: list[Program],
        generations: int,
    ) -> ELMState:
        """A place without a product gets an old one, which the task can take."""

        def proposal(handle: int) -> Built:
            if handle not in products:
                return first.replace(program=NO_PROGRAM)
            length = math.log2(len(self._programs[handle].text))
            return first.replace(
                program=handle, mutations=0, length=length, product=products[handle]
            )

        old = jax.device_get(state.proposals)
        first: Built = take(old, 0)
        outcomes = [each.outcome for each in called]
        tokens = min(sum(each.tokens for each in called), 2**31 - 1)
        counts = len(called), tokens, outcomes.count("duplicate"), outcomes.count("bad_edit")
        return state.replace(
            proposals=jax.tree.map(
                lambda like, *rows: np.array(rows, like.dtype), old, *map(proposal, handles)
            ),
            is_usable=np.isin(handles, list(products)),
            is_fresh=np.asarray(True),
            generations_left=np.int32(generations),
            tally=dict(zip(TALLIED, map(np.int32, counts), strict=True)),
        )


def _finished(program: Program, building: Building | None) -> tuple[Program, Any]:
    if building is None:
        return program, None
    try:
        product, feedback = building.result()
    except ProgramError as error:
        return program._replace(outcome="failed", feedback=str(error)), None
    return program._replace(outcome="valid", feedback=feedback), product
