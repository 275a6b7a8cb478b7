from slm.data.text.segmentation import is_unsegmented, segment

__all__ = ["is_unsegmented", "segment"]
