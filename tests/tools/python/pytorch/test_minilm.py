"""lanewise.torch on a model of Hugging Face's `transformers`."""

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import lanewise.torch

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A cat is asleep on the warm kitchen floor.", "Interest rates rose again."]


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments, options=None):
        self.names.append(function.name())
        return function(*arguments, **options or {})


@torch.no_grad()
def test_minilm_keeps_its_embeddings():
    model, tokenize = (
        transformers.AutoModel.from_pretrained(NAME),
        transformers.AutoTokenizer.from_pretrained(NAME),
    )
    quantized, batch = lanewise.torch.quantize(model), tokenize(SENTENCES, padding=True, return_tensors="pt")
    with Operators() as ours:
        found = quantized(**batch)[0]
    with Operators() as theirs:
        wanted = model(**batch)[0]
    counts = [
        ours.names.count(f"lanewise::{name}") for name in ("linear_int8", "attention", "gelu", "layer_norm")
    ]
    assert counts == [37, 6, 6, 13]
    assert not any(name.startswith("lanewise") for name in theirs.names)
    assert torch.cosine_similarity(found, wanted, dim=2)[batch["attention_mask"] == 1].min() > 0.99
    (alone,) = quantized(**tokenize(SENTENCES[1], return_tensors="pt"))[0]
    assert torch.equal(alone, found[1, : len(alone)])
    assert torch.equal(torch.compile(quantized, backend="aot_eager", fullgraph=True)(**batch)[0], found)
