"""How long jobs tell their caller what they are doing."""


class Progress:
    """Says nothing. The CLI passes a subclass that prints."""

    def note(self, text: str) -> None:
        """Something worth a line of its own."""

    def step(self, text: str, done: int, total: int) -> None:
        """How far the current piece of work is."""


SILENT = Progress()
