from slm._native.arena import ContextReader

class Component:
    reader: ContextReader
    outcomes: int
    words: int
    labels: int
