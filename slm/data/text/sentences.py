from slm.data.text.segmentation import sentence_spans

__all__ = ["sentence_spans"]
