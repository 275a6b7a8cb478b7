"""Count models as dictionaries and recursion, straight from their definitions.

An event is (context, outcome, weight, sentence). A context is a tuple, the symbol kept longest
first, and may be shorter than the model's width.
"""

import itertools
import math
from collections import Counter, defaultdict


def word_events(sentences, order):
    """As lmplz pads: one <s>, and one </s>."""
    padded = (["<s>", *sentence, "</s>"] for sentence in sentences)
    return [
        (tuple(words[:at][::-1][: order - 1]), words[at], 1, number)
        for number, words in enumerate(padded)
        for at in range(1, len(words))
    ]


def count_distribution(chances):
    """P(c = k), by trying every way in which the uncertain occurrences can turn out."""
    uncertain = [chance for chance in chances if chance < 1]
    distribution = Counter()
    for happened in itertools.product((0, 1), repeat=len(uncertain)):
        chance = math.prod(p if yes else 1 - p for p, yes in zip(uncertain, happened, strict=True))
        distribution[len(chances) - len(uncertain) + sum(happened)] += chance
    return distribution


class KneserNey:
    def __init__(self, events, width, outcomes):
        self.outcomes = outcomes
        totals = Counter()
        for context, outcome, weight, sentence in events:
            totals[context, outcome, sentence] += weight
        chances = defaultdict(list)
        for (context, outcome, _), total in totals.items():
            chances[context, outcome] += [1] * int(total) + [total % 1] * (total % 1 > 0)
        self.counts = defaultdict(dict)  # by context and outcome: the count's distribution
        for length in range(width, -1, -1):
            for context, outcome in [key for key in chances if len(key[0]) == length]:
                count = self.counts[context][outcome] = count_distribution(
                    chances[context, outcome]
                )
                if context:
                    chances[context[:-1], outcome].append(1 - count[0])

    def modified_discounts(self, length):
        level = [c for key, row in self.counts.items() if len(key) == length for c in row.values()]
        t = [sum(count[k] for count in level) for k in range(5)]
        if not all(t[1:4]):
            return 0.5, 1.0, 1.5
        y = t[1] / (t[1] + 2 * t[2])
        found = tuple(k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3))
        return found if min(found) > 0 else (0.5, 1.0, 1.5)

    def probability(self, context, outcome, discounts):
        lower = self.probability(context[:-1], outcome, discounts) if context else 1 / self.outcomes
        row = self.counts.get(context)
        if not row:
            return lower
        discount = (0, *discounts[len(context)])
        total = sum(k * p for count in row.values() for k, p in count.items())
        taken = sum(discount[min(k, 3)] * p for count in row.values() for k, p in count.items())
        own = sum((k - discount[min(k, 3)]) * p for k, p in row.get(outcome, {}).items())
        return (own + taken * lower) / total


class DeletedInterpolation:
    def __init__(self, events, outcomes):
        self.outcomes = outcomes
        self.counts = defaultdict(Counter)
        for context, outcome, weight, _ in events:
            for length in range(len(context) + 1):
                self.counts[context[:length]][outcome] += weight

    def probability(self, context, outcome, weight_of):
        """`weight_of` takes the context's length and its count."""
        lower = self.probability(context[:-1], outcome, weight_of) if context else 1 / self.outcomes
        total = sum(self.counts[context].values())
        if not total:
            return lower
        weight = weight_of(len(context), total)
        return weight * self.counts[context][outcome] / total + (1 - weight) * lower


def backed_off(ngrams, words):
    """The textbook rule. `ngrams` maps words, oldest first, to (logprob10, backoff10)."""
    if words in ngrams:
        return ngrams[words][0]
    return ngrams.get(words[:-1], (0, 0))[1] + backed_off(ngrams, words[1:])
