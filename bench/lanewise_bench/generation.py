"""Generating text with a decoder in onnxruntime-genai's form, beside ONNX Runtime alone. The prompt and
the empty caches are in the .npz file of the model's name."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .models import check_files, create
from .timing import contest_of_times, seconds

Feeds = dict[str, Any]


def _present(past: str) -> str:
    return past.replace("past_key_values", "present")


def _step(token: int, length: int) -> Feeds:
    return {"input_ids": np.full((1, 1), token, np.int64), "attention_mask": np.ones((1, length), np.int64)}


def with_new_caches(session: onnxruntime.InferenceSession, prompt: Feeds, tokens: int) -> float:
    """Seconds for each token, where a run's outputs are the next one's inputs."""
    pasts = [name for name in prompt if name.startswith("past")]
    names, (length,) = ["logits", *map(_present, pasts)], prompt["input_ids"].shape[1:]
    caches = session.run(names, prompt)[1:]

    def generate() -> None:
        present = caches
        for count in range(1, tokens + 1):
            present = session.run(
                names, _step(count, length + count) | dict(zip(pasts, present, strict=True))
            )[1:]

    return seconds(generate) / tokens


def with_shared_caches(session: onnxruntime.InferenceSession, prompt: Feeds, tokens: int) -> float:
    """The same where past and present are one buffer, as in onnxruntime-genai."""
    binding, (length,) = session.io_binding(), prompt["input_ids"].shape[1:]
    caches = []
    for name in filter(lambda name: name.startswith("past"), prompt):
        batch, heads, _, size = prompt[name].shape
        caches.append(
            onnxruntime.OrtValue.ortvalue_from_numpy(
                np.zeros((batch, heads, length + tokens, size), np.float32)
            )
        )
        binding.bind_ortvalue_input(name, caches[-1])
        binding.bind_ortvalue_output(_present(name), caches[-1])

    def run(feeds: Feeds) -> None:
        for name in "input_ids", "attention_mask":
            binding.bind_cpu_input(name, feeds[name])
        binding.bind_output("logits")
        session.run_with_iobinding(binding)

    run(prompt)
    return sum(seconds(partial(run, _step(count, length + count))) for count in range(1, tokens + 1)) / tokens


def _prompt(session: onnxruntime.InferenceSession, prompt: Feeds, _: int) -> float:
    return min(seconds(partial(session.run, None, prompt)) for _ in range(2))


JOBS: dict[str, Callable[[onnxruntime.InferenceSession, Feeds, int], float]] = {
    "The prompt": _prompt,
    "A token, with new caches": with_new_caches,
    "A token, with shared caches": with_shared_caches,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh generation", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tokens", type=int, default=32, help="how many follow the prompt")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    check_files([options.model])
    prompt = dict(np.load(options.model.with_suffix(".npz")))
    print(
        f"| {prompt['input_ids'].size} tokens, in ms | Threads | Lanewise | ONNX Runtime |\n|---|--:|--:|--:|"
    )
    for threads in options.threads:
        sessions = {name: create(name, options.model, threads) for name in ("lanewise", "default")}
        for title, job in JOBS.items():
            timers = {
                name: partial(job, session, prompt, max(options.tokens, 1))
                for name, session in sessions.items()
            }
            print(f"| {title} | {threads} | {' | '.join(contest_of_times(timers, options.rounds).cells)} |")


if __name__ == "__main__":
    main()
