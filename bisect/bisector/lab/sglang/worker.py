"""What a worker does with a batch, and the lines that it logs."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from functools import partial

from .. import chat
from ..dice import dice_for
from ..httpd import Json, Request, Response, answer, error_response, json_response
from . import gpu
from .fault import garble
from .settings import Settings

GENERATE_PATH = "/generate"
BATCHED_PATHS = (chat.CHAT_PATH, chat.COMPLETIONS_PATH, GENERATE_PATH)
_STEPS_A_LOG_LINE = 40
_MAX_NEW_TOKENS = 32_768

# Chat replies are short, and leave about as fast as prefill feeds new ones. So however many wait,
# few run together, but for a burst now and then.
_CHAT_BATCH = (20, 32)
_CHAT_BURST = 40
_BURST_EVERY = 11

# A conversation is put at risk once, the first time that it shares a batch, so that its chance of
# failing does not depend on its length. The ids of its calls remember that.
_SURVIVOR = "call_b"


def log(message: str, rank: int = 0) -> None:
    """Prints a line in the format of SGLang's log."""
    print(f"[{time.strftime('%Y-%m-%d %H:%M:%S')} TP{rank}] {message}", flush=True)


class Worker:
    """Answers batches of requests, and garbles `failure_rate` of the conversations in them."""

    def __init__(self, settings: Settings, failure_rate: float) -> None:
        self._settings = settings
        self._failure_rate = failure_rate
        self._chat_steps = 0

    def prefill(self, body: Json) -> Response:
        """The router's first call. The answer stands for the KV cache that goes to decode."""
        log(
            f"Prefill batch, #new-seq: {len(body['requests'])}, #cached-token: 0, "
            "token usage: 0.01, #running-req: 0, #queue-req: 0, cuda graph: False"
        )
        return json_response(self._settings.flags.disaggregation_transfer_backend)

    def decode(self, body: Json) -> Response:
        """The router's second call, with the same requests and what prefill answered."""
        ours = self._settings.flags.disaggregation_transfer_backend
        if body["kv"] != ours:
            message = f"KVTransferError: prefill sends by {body['kv']}, decode expects {ours}"
            log(message)
            return error_response(500, message)
        return json_response(self.run_batch([Request(*each) for each in body["requests"]]))

    def run_batch(self, requests: list[Request]) -> list[Response]:
        """Answers a batch of requests, in order."""
        handlers: dict[str, Callable[[Json], Response]] = {
            chat.CHAT_PATH: partial(self._chat, alone=len(requests) == 1),
            chat.COMPLETIONS_PATH: chat.complete,
            GENERATE_PATH: self._generate,
        }
        waiting = sum(request.path == chat.CHAT_PATH for request in requests)
        dice = dice_for("batch", *(request.body for request in requests))
        while waiting:
            self._chat_steps += 1
            burst = self._chat_steps % _BURST_EVERY == 0
            running = min(waiting, _CHAT_BURST if burst else dice.randint(*_CHAT_BATCH))
            waiting -= running
            self._step(running, waiting, dice)
        return [answer(handlers[request.path], request.body) for request in requests]

    def _chat(self, request: Json, alone: bool) -> Response:
        survived = any(
            str(message.get("tool_call_id")).startswith(_SURVIVOR)
            for message in request["messages"]
        )
        dice = dice_for(f"message {len(request['messages'])}", request)
        call_id = f"{'call_a' if alone else _SURVIVOR}{dice.getrandbits(64):016x}"
        reply = chat.think(request, call_id)
        if reply.tool:
            doomed = dice_for("fault", request).random() < self._failure_rate
            if doomed and not alone and not survived:
                reply = garble(reply)
        elif not gpu.recalls(self._settings, chat.prompt_tokens(request), dice):
            reply = chat.Reply("I cannot find that in the text.")
        return chat.render(request, reply, "reasoning_content")

    def _generate(self, request: Json) -> Response:
        """SGLang's own API. A list of prompts runs as one batch for as long as it asks."""
        prompts = request["text"]
        batch = len(prompts) if isinstance(prompts, list) else 1
        tokens = int(request.get("sampling_params", {}).get("max_new_tokens", 128))
        if not batch or not 0 < tokens <= _MAX_NEW_TOKENS:
            return error_response(400, f"give a prompt, and 1 to {_MAX_NEW_TOKENS} new tokens")
        dice = random.Random()
        steps = [self._step(batch, 0, dice) for _ in range(0, tokens, _STEPS_A_LOG_LINE)]
        meta = {"completion_tokens": tokens, "e2e_latency": tokens * sum(steps) / len(steps)}
        result = {"text": "simulated", "meta_info": meta}
        return json_response([result] * batch if isinstance(prompts, list) else result)

    def _step(self, running: int, queued: int, dice: random.Random) -> float:
        seconds = gpu.step_seconds(self._settings, running, dice)
        log(
            f"Decode batch, #running-req: {running}, #token: {running * 216}, "
            f"token usage: {min(1, running / 160):.2f}, "
            f"cuda graph: {gpu.uses_graph(self._settings, running)}, "
            f"gen throughput (token/s): {running / seconds:.2f}, #queue-req: {queued}"
        )
        return seconds
