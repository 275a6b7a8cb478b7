"""From typed text to word ids: the tokeniser, the normaliser and the vocabulary."""
