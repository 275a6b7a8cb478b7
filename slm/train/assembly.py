"""The last stage of training: joins the parser, its memories and repeats, on held-out text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.lm.ensemble import Ensemble
from slm.lm.mixture import fit_weights
from slm.lm.structured import StructuredModel
from slm.train.memories import Memories
from slm.train.repeats import fit_repeats

Trained = StructuredModel | Ensemble


def assemble(
    parser: StructuredModel,
    memories: Memories,
    with_repeats: bool,
    held_out: Sequence[TextBlock],
    thread_pool: ThreadPool,
) -> Trained:
    """Its record gets `held_out_ppl`, and `member_ppls` for the parser and each memory alone."""
    networks = memories.networks
    model = Ensemble(parser, networks, [1.0] + [0.0] * len(networks), None)
    texts = [block.ids(parser.vocabulary) for block in held_out]
    scores = [
        [each.score_block(block, thread_pool.size) for each in model.members] for block in held_out
    ]
    logprobs = np.hstack([[own.logprobs for own in of_block] for of_block in scores])
    model = replace(model, weights=fit_weights(logprobs))
    if with_repeats:
        mixed = np.concatenate([each.logprobs for each in map(model.combine, texts, scores)])
        model = replace(model, repeats=fit_repeats(np.concatenate(texts), mixed, thread_pool))
    final = np.concatenate([each.logprobs for each in map(model.combine, texts, scores)])
    record = {name: value for name, value in parser.training.items() if name != "memory"}
    record |= {
        "additions": {"repeats": with_repeats, "memory.members": len(networks)},
        **({"memory": memories.record} if networks else {}),
        "held_out_ppl": float(np.exp(-final.mean())),
        "member_ppls": np.exp(-logprobs.mean(axis=1)).tolist(),
    }
    parser = replace(parser, training=record)
    return replace(model, parser=parser) if networks or with_repeats else parser
