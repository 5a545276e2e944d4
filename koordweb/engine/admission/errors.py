"""Questions that cannot be answered as asked."""

from koordweb.kube.messages import Message, verbatim


class BadQuestion(ValueError):
    """What is wrong with a question, and where. `cause` ends with its own full stop; `message` says it all."""

    def __init__(self, field: str, cause: Message | str, document: Message | str = "") -> None:
        if isinstance(cause, str):
            cause = verbatim(f"{cause.rstrip('.')}.")
        self.field, self.cause, self.document = field, cause, document
        self.message = cause
        for place in filter(None, (field, document)):
            self.message = Message("admission.at", place=place, cause=self.message)
        super().__init__(repr(self.message))
