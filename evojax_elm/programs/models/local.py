"""A Hugging Face model in this process."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from evojax_elm.core.errors import ModelError
from evojax_elm.core.extras import require
from evojax_elm.core.settings import Count, Positive, Probability, Size
from evojax_elm.core.struct import static
from evojax_elm.programs.models.continuation import Continuation
from evojax_elm.programs.models.protocol import Answer, Deliver, Model, Reply, Request, Silence
from evojax_elm.programs.prompts import fence_for, fenced


class LocalModel(Model):
    """It is downloaded on first use. Only its weights are read: none of its code runs.

    Attributes:
        name: On the Hugging Face hub, or a folder.
        device: As PyTorch names it; by default a GPU if PyTorch has one.
        batch_size: How many replies it writes at once.
        continues: Whether it only changes a few lines, from a random place in the parent. Turn that
            off, and raise `max_tokens`, for a model that follows instructions well.
    """

    name: str = static("HuggingFaceTB/SmolLM2-1.7B-Instruct")
    device: str | None = static(None)
    temperature: Positive = static(0.8)
    batch_size: Size = static(8)
    continues: bool = static(True)
    edits: Probability = static(0.0)
    inspirations: Count = static(0)
    max_tokens: Size = static(256)

    @property
    def label(self) -> str:
        return self.name

    def connect(self) -> Answer:
        for module in ("torch", "transformers"):
            if importlib.util.find_spec(module) is None:
                require(module, "local")
        return self._answer

    def _answer(
        self, requests: list[Request], deliver: Deliver, stopping: Callable[[], bool]
    ) -> None:
        for first in range(0, len(requests), self.batch_size):
            if not stopping():
                self._write(requests[first : first + self.batch_size], deliver, stopping)

    def _write(self, batch: list[Request], deliver: Deliver, stopping: Callable[[], bool]) -> None:
        torch, (tokenizer, network) = require("torch", "local"), _loaded(self.name, self.device)
        room = getattr(network.config, "max_position_embeddings", 2**31) - self.max_tokens
        drafts = []
        for request in batch:
            draft = _Draft(request, tokenizer, self.continues)
            if len(draft.prompt) <= room:
                drafts.append(draft)
            else:
                deliver(request, Silence("the prompt is too long for it; lower max_tokens"))
        if not drafts:
            return
        inputs = tokenizer.pad({"input_ids": [each.prompt for each in drafts]}, return_tensors="pt")
        start, is_done = inputs["input_ids"].shape[1], [False] * len(drafts)
        ends = torch.tensor(network.generation_config.eos_token_id or []).view(-1).tolist()

        def after_a_token(tokens: Any, *_: Any, **__: Any) -> Any:
            for index, written in enumerate(tokens[:, start:].tolist()):
                if not is_done[index]:
                    has_ended = written[-1] in (*ends, tokenizer.eos_token_id)
                    if reply := drafts[index].reply(written, has_ended, self.max_tokens):
                        deliver(drafts[index].request, reply)
                        is_done[index] = True
            return torch.tensor(is_done, device=tokens.device) | stopping()

        def without_copies(tokens: Any, scores: Any) -> Any:
            for index, written in enumerate(tokens[:, start:].tolist()):
                if (copy := drafts[index].copy) and written == copy[:-1]:
                    scores[index, copy[-1]] = -torch.inf
            return scores

        with torch.random.fork_rng():
            torch.manual_seed(batch[0].seed)
            network.generate(
                **inputs.to(network.device),
                do_sample=True,
                temperature=self.temperature,
                max_new_tokens=self.max_tokens,
                pad_token_id=tokenizer.pad_token_id,
                logits_processor=[without_copies],
                stopping_criteria=[after_a_token],
            )


class _Draft:
    def __init__(self, request: Request, tokenizer: Any, continues: bool) -> None:
        self.request, self._tokenizer = request, tokenizer
        self._continuation = Continuation(request.parent_text, request.seed) if continues else None
        text = request.prompt + "\n\n"
        if tokenizer.chat_template:
            chat = [{"role": "user", "content": request.prompt}]
            text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        if self._continuation:
            text += f"{fence_for(request.parent_text)}python\n{self._continuation.beginning}"
        encode = functools.partial(tokenizer.encode, add_special_tokens=not tokenizer.chat_template)
        self.prompt = encode(text)
        self.copy: list[int] = []  # The tokens that would go on as the parent does, up to a word.
        for token in (
            encode(text + self._continuation.original)[len(self.prompt) :]
            if self._continuation
            else ()
        ):
            self.copy.append(token)
            if self._decoded([token]).strip():
                break

    def reply(self, written: list[int], has_ended: bool, most: int) -> Reply | None:
        # With a token before it, since some tokenizers drop a space at the start.
        whole, before = (self._decoded(self.prompt[-1:] + each) for each in (written, []))
        text, tokens = whole.removeprefix(before), len(self.prompt) + len(written)
        if self._continuation and (program := self._continuation.program(text, has_ended)):
            return Reply(fenced(program), tokens)
        return Reply(text, tokens, not has_ended) if has_ended or len(written) >= most else None

    def _decoded(self, tokens: list[int]) -> str:
        plainly = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self._tokenizer.decode(tokens, **plainly))


@functools.lru_cache(4)
def _loaded(name: str, device: str | None) -> tuple[Any, Any]:
    torch, transformers = require("torch", "local"), require("transformers", "local")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, padding_side="left", trust_remote_code=False
        )
        network = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype="auto", use_safetensors=True, trust_remote_code=False
        ).to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        raise ModelError(
            f"cannot load {name} ({str(error).splitlines()[0]}); give a model on the Hugging Face "
            "hub, or a folder, that has safetensors weights and fits the device"
        ) from error
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, network
