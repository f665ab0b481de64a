"""Stand-ins for a language model, a task for them, and a server on loopback."""

import contextlib
import http.server
import json
import random
import re
import threading

import evojax_elm as ex

SEED = "def build():\n    return [0.0, 0.0]\n"


def hill(x):
    return -((x - 3) ** 2).sum(), x


HILL = ex.tasks.maximize(hill, shape=2, bounds=(-5, 5), descriptor_bounds=([-5, -5], [5, 5]))


def elm(model, **settings):
    """Tests that keep to these sizes share their compiled programs."""
    usual = {"seed_program": SEED, "instruction": "Climb.", "programs": 4, "refinements": 28}
    sizes = {"population_size": 16, "cells": ex.Grid(shape=(4, 4))}
    return ex.ELM(model=model, **usual | sizes | settings)


def fenced(code):
    return f"Here it is:\n```python\n{code}\n```"


def returning(value):
    return fenced(f"def build():\n    return {value}")


def parent_in(prompt):
    return re.findall(r"```python\n(.*?)```", prompt, re.DOTALL)[-1]


def jiggle(prompt):
    """Moves each decimal of the parent, in a way that depends on the prompt alone."""
    rng = random.Random(prompt)

    def moved(number):
        return f"{float(number[0]) + rng.uniform(-0.5, 1):.4f}"

    return fenced(re.sub(r"-?\d+\.\d+", moved, parent_in(prompt)))


def scripted(*replies):
    """Gives these replies in turn, and keeps its `prompts`."""

    def model(prompt):
        model.prompts.append(prompt)
        return replies[(len(model.prompts) - 1) % len(replies)]

    model.prompts = []
    return model


def completion(text, reason="stop", **more):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
    return {"choices": [choice], "usage": {"total_tokens": 100}} | more


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with self.server.lock:
            self.server.requests.append(self)
            self.number = len(self.server.requests)
        with contextlib.suppress(OSError):
            self.server.respond(self)

    def answer(self, content, status=200, length=None, **headers):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"content_type": "application/json", "content_length": length or len(data)}
        for name, value in (usual | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(respond):
    """`respond(request)` calls `request.answer`. The server has `url`, `requests` and `ended`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests = respond, []
        server.lock, server.ended = threading.Lock(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
