"""From treebank files to binary headed trees, and back."""
