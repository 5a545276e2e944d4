"""Form fields that the admin and the token page share."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy

from koordweb.accounts.namespaces import namespaces_in


class NamespacesField(forms.Field):
    def __init__(self) -> None:
        widget = forms.TextInput({"placeholder": gettext_lazy("All, or such as: shop, shop-dev")})
        super().__init__(label=gettext_lazy("Namespaces"), required=False, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def to_python(self, value: str | None) -> list[str]:
        try:
            return namespaces_in(value or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(initial or [], data)
