from slm.data.trees.tree import Forest, HeadedTree, Label

__all__ = ["Forest", "HeadedTree", "Label"]
