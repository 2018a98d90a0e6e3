"""The steps that a person has approved in advance."""

from collections.abc import Callable


class StepBudget:
    """How many more actions may run without a question."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.left = 0
        self.continuous = False
        self.used_up = False  # the run has spent its last step, so that the next one asks
        self.taken = 0  # steps so far, continuous ones too
        self._changed = changed

    @property
    def open(self) -> bool:
        return self.continuous or self.left > 0

    def grant(self, steps: int) -> None:
        self._set(self.left + max(steps, 0), self.continuous)

    def run_continuous(self) -> None:
        self._set(self.left, True)

    def withdraw(self) -> None:
        self._set(0, False)

    def spend(self) -> None:
        self.taken += self.open
        if self.left and not self.continuous:
            self._set(self.left - 1, False, used_up=self.left == 1)

    def _set(self, left: int, continuous: bool, used_up: bool = False) -> None:
        self.left, self.continuous, self.used_up = left, continuous, used_up
        self._changed()
