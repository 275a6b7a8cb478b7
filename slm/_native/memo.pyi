from slm._native.component import Component

class Memo:
    calls: int
    def __init__(self, component: Component) -> None: ...
