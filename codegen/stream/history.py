"""The recent samples of a signal, kept only as far back as something reads them."""

from dataclasses import dataclass

from octavo.codegen.stream.source import counter_type


@dataclass
class History:
    """A ring in the lane's state, with older samples at higher indices.

    Its first entries are repeated after its end, so that a step reads them without wrapping.
    """

    # The identifier of the variable that holds the newest sample.
    name: str
    size: int = 0
    repeated: int = 0

    @property
    def ring(self) -> str:
        return f"{self.name}_ring"

    @property
    def newest(self) -> str:
        return f"{self.name}_newest"

    @property
    def index_type(self) -> str:
        return counter_type(self.size)

    def keep(self, back: int) -> None:
        self.size = max(self.size, back + 1)

    def read(self, back: int) -> str:
        """An expression for the step function."""
        if back == 0:
            return self.name
        self.keep(back)
        self.repeated = max(self.repeated, back)
        return f"{self.name}_past[{back}]"

    def read_rarely(self, back: int) -> str:
        """Like `read`, but it wraps round the ring, which is slower and needs no repeats."""
        if back <= self.repeated:
            return self.read(back)
        self.keep(back)
        ahead, size = f"{self.newest} + {back}u", f"{self.name}_size"
        return f"lane->{self.ring}[{ahead} < {size} ? {ahead} : {ahead} - {size}]"
