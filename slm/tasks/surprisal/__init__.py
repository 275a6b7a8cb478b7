"""Psycholinguistic materials: surprisal for stimuli, and accuracy on minimal pairs."""
