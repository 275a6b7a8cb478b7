from slm.lm.ngram.arpa_reader import NotArpaError

__all__ = ["NotArpaError"]
