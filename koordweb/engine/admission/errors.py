"""Questions that cannot be answered as asked."""


class BadQuestion(ValueError):
    def __init__(self, field: str, cause: str, document: str = "") -> None:
        super().__init__(": ".join(filter(None, (document, field, cause.rstrip(".")))) + ".")
        self.field, self.cause, self.document = field, cause, document
