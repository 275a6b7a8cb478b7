"""Word errors, and the transcripts that they are counted on."""
