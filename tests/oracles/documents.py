"""The document cache by its definition, a token at a time. A sentence's end is the empty string."""

import math

import numpy as np

WINDOW, RECENT = 8192, 200


def estimates(past):
    """Each is a list of (word, weight), the latest first; and then the rate of repeats."""
    window, now = past[-WINDOW:], len(past[-WINDOW:])
    found = [[(word, 1) for word in past[-size:][::-1] if word] for size in (100, 800, WINDOW)]
    for order in (1, 2, 3, 5):
        ends = [
            at for at in range(now - 1, order - 1, -1) if window[at - order : at] == window[-order:]
        ]
        found.append([(window[at], 200 / (201 + now - at)) for at in ends])
    recent = [at for at in range(max(0, len(past) - RECENT), len(past)) if past[at]]
    repeats = sum(past[at] in past[max(0, at - WINDOW + RECENT) : at] for at in recent)
    return found, repeats / max(1, len(recent))


def probability(model, weights, past, word, base):
    """`base` is the model's probability of the word, or of <unk>. Gives the closed one too."""
    found, rate = estimates(past)

    def is_unknown(other):
        return bool(other) and not model.knows(other)

    def counts(test):
        return np.array([sum(weight for other, weight in each if test(other)) for each in found])

    total, unknown, own = counts(lambda _: True), counts(is_unknown), counts(word.__eq__)
    steady = [rate] * 3 + [
        sum(weight for other, weight in each if other == each[0][0]) / size if each else 0
        for each, size in zip(found[3:], total[3:], strict=True)
    ]
    longer = [total[3] > 0] * 3 + [*(total[4:] > 0), False]
    shared = is_unknown(past[-1]), rate, math.log(total[3] + 0.1), steady[3]
    features = [
        [
            1,
            math.log(total[at] + 0.1),
            steady[at],
            unknown[at] / (total[at] or 1),
            longer[at],
            *shared,
        ]
        for at in range(7)
    ]

    def mixed(gate, first, parts, wholes):
        odds = [math.exp(gate[:, at] @ features[at]) * (wholes[at] > 0) for at in range(7)]
        return (first + sum(odds[at] * parts[at] / (wholes[at] or 1) for at in range(7))) / (
            1 + sum(odds)
        )

    closed = mixed(weights[0], base, unknown if is_unknown(word) else own, total)
    if not (word and model.spelling(word)):
        return closed, closed
    spelling = mixed(weights[1], math.exp(model.spelling(word)), own, unknown)
    return mixed(weights[0], base * spelling, own, total), closed
