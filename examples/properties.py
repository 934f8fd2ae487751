"""Two properties of your own, for `--property examples/properties.py:NAME`."""

import gradrig


def keeps_zeros(step: gradrig.Step) -> None:
    """A parameter with no gradient gets no update."""
    for name, gradients in step.gradients.items():
        if not gradients.any():
            assert not step.results[name].any(), f"'{name}' got an update from a zero gradient"


class NeverSilent:
    """No three steps in a row have gradients and send nothing."""

    def __init__(self) -> None:
        self.silent = 0

    def __call__(self, step: gradrig.Step) -> None:
        given = any(each.sum(0).any() for each in step.gradients.values())
        sent = any(each.any() for each in step.results.values())
        self.silent = self.silent + 1 if given and not sent else 0
        assert self.silent < 3, "nothing was sent for three steps"
