"""distilgpt2 as a peer: each word's surprisal, in length-sorted batches with no padding wasted."""

import math
import re
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
_WORD = re.compile(r"\S+")


class Gpt2:
    def __init__(self, threads: int, batch_tokens: int = 512, int8: bool = False) -> None:
        torch.set_num_threads(threads)
        self.batch_tokens, self._tokeniser = batch_tokens, AutoTokenizer.from_pretrained(NAME)
        self._model = AutoModelForCausalLM.from_pretrained(NAME).eval()
        if int8:
            self._model = _quantised(self._model)

    def surprisals(self, sentences: Sequence[str]) -> list[np.ndarray]:
        """In bits, for each word between spaces."""
        encoded = self._tokeniser(list(sentences), return_offsets_mapping=True)
        rows = [[self._tokeniser.bos_token_id, *ids] for ids in encoded["input_ids"]]
        waiting, found = sorted(range(len(rows)), key=lambda at: -len(rows[at])), {}
        while waiting:
            count = max(1, self.batch_tokens // len(rows[waiting[0]]))
            batch, waiting = waiting[:count], waiting[count:]
            ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(rows[at]) for at in batch], True)
            with torch.inference_mode():
                logits = self._model(ids[:, :-1], use_cache=False).logits
                nats = logits.logsumexp(2) - logits.gather(2, ids[:, 1:, None])[..., 0]
            found |= zip(batch, nats.numpy() / math.log(2), strict=True)
        by_word = []
        for at, (sentence, spans) in enumerate(
            zip(sentences, encoded["offset_mapping"], strict=True)
        ):
            ends = [word.end() for word in _WORD.finditer(sentence)]
            words = np.searchsorted(ends, [end for _, end in spans])
            by_word.append(np.bincount(words, found[at][: len(spans)], len(ends))[: len(ends)])
        return by_word


def _quantised(model: torch.nn.Module) -> torch.nn.Module:
    """GPT-2's own kind of layer has to become a Linear first."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer).__name__ == "Conv1D":
                linear = torch.nn.Linear(*layer.weight.shape)
                linear.weight.data, linear.bias = layer.weight.T.contiguous(), layer.bias
                setattr(parent, name, linear)
    return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
