"""The fields of the two node annotations. They only gather JSON: `koordweb.edits` judges it."""

import json
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from koordweb.edits import planning
from koordweb.edits.bodies import Wanted, split_fields
from koordweb.edits.errors import Refused
from koordweb.edits.texts import Texts, digest, texts_of, written_object
from koordweb.edits.values import POLICIES
from koordweb.kube import annotations, keys
from koordweb.language import gettext as _

_SUFFIXES = {keys.NODE_RESERVATION: "reservation", keys.SYSTEM_QOS: "system_qos"}
_FIELD_OF = {
    "resources.cpu": "reserved_cpu",
    "resources.memory": "reserved_memory",
    "resources": "reserved_other",
    "reservedCPUs": "reserved_cpus",
    "applyPolicy": "apply_policy",
    "cpuset": "system_qos_cpus",
    "cpusetExclusive": "system_qos_exclusive",
}
_POLICY_HELP = gettext_lazy(
    "Default also lowers what the scheduler may allocate. ReservedCPUsOnly does not: choose it when "
    "kubelet already reserves the same amount."
)
_EXCLUSIVE_HELP = gettext_lazy("Withholds these CPUs from LSE and LSR pods and the shared pools.")
_REMOVE = "remove"
_LEAVE_OR_REMOVE = [("", gettext_lazy("Leave as it is")), (_REMOVE, gettext_lazy("Remove the field"))]


def _text(label: StrOrPromise, help_text: StrOrPromise, longest: int = 100) -> forms.CharField:
    widget = forms.TextInput({"class": "vTextField", "autocomplete": "off"})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=longest, widget=widget)


def _box(label: StrOrPromise, help_text: StrOrPromise = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


class ReasonForm(forms.Form):
    reason = _text(gettext_lazy("Why"), gettext_lazy("Kept in the audit log, for whoever wonders later."), 500)

    @property
    def confirmed(self) -> list[str]:
        """The preview has a box for each kind of warning."""
        return self.data.getlist("confirm") if isinstance(self.data, QueryDict) else []

    def saves(self, previewed: str) -> bool:
        """Whether Save was pressed under the preview that `previewed` stands for."""
        return "_preview" not in self.data and self.data.get("previewed") == previewed

    def refuse(self, refusal: Refused) -> None:
        for name, problem in refusal.problems.items():
            field = _FIELD_OF.get(name) or _FIELD_OF.get(name.partition(".")[0], name)
            self.add_error(field if field in self.fields else None, problem)


class AnnotationFields(ReasonForm):
    reserved_cpu = _text("CPU", gettext_lazy("An amount, such as 2 or 1500m. koordlet then picks the CPU ids."))
    reserved_memory = _text(gettext_lazy("Memory"), gettext_lazy("Such as 4Gi."))
    reserved_other = _text(
        gettext_lazy("Other resources"), gettext_lazy("Such as ephemeral-storage=20Gi, with commas between."), 2000
    )
    reserved_cpus = _text(
        gettext_lazy("Reserved CPUs"),
        gettext_lazy("CPU ids, such as 0-3,8. Their number takes the place of the amount."),
        2000,
    )
    apply_policy = forms.ChoiceField(
        label=gettext_lazy("Apply policy"), choices=[(name, name) for name in POLICIES], help_text=_POLICY_HELP
    )
    remove_reservation = _box(gettext_lazy("Remove the whole reservation"))
    system_qos_cpus = _text(
        gettext_lazy("System QoS CPUs"), gettext_lazy("CPU ids for pods of QoS class SYSTEM, such as 4-5."), 2000
    )
    system_qos_exclusive = _box(gettext_lazy("Exclusive"), _EXCLUSIVE_HELP)
    remove_system_qos = _box(gettext_lazy("Remove System QoS"))

    def clean_reserved_other(self) -> dict[str, str]:
        resources: dict[str, str] = {}
        for item in filter(str.strip, self.cleaned_data["reserved_other"].split(",")):
            name, equals, amount = map(str.strip, item.partition("="))
            if not (equals and amount) or name in (keys.CPU, keys.MEMORY, *resources):
                raise forms.ValidationError(
                    _("Write {item!r} as name=amount, once, and CPU and memory in their own fields.").format(
                        item=item.strip()
                    )
                )
            resources[name] = amount
        return resources

    @property
    def wanted(self) -> Wanted:
        removed = {key: None for key, suffix in _SUFFIXES.items() if self.cleaned_data[f"remove_{suffix}"]}
        return {**self.bodies(), **removed}

    def bodies(self) -> dict[str, dict[str, Any]]:
        """The JSON of each annotation that the fields ask to change."""
        raise NotImplementedError

    def _typed(self) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
        """The amounts, and each annotation's other fields, whether filled in or not."""
        typed = self.cleaned_data
        amounts = {keys.CPU: typed["reserved_cpu"], keys.MEMORY: typed["reserved_memory"], **typed["reserved_other"]}
        return amounts, {
            keys.NODE_RESERVATION: {"reservedCPUs": typed["reserved_cpus"], "applyPolicy": typed["apply_policy"]},
            keys.SYSTEM_QOS: {"cpuset": typed["system_qos_cpus"], "cpusetExclusive": typed["system_qos_exclusive"]},
        }


class NodeAnnotationsForm(AnnotationFields):
    """It shows what the node has. An annotation is part of the edit only if one of its fields was changed."""

    original = forms.CharField(widget=forms.HiddenInput)
    repair_reservation = _box(
        gettext_lazy("Repair it"), gettext_lazy("Writes it afresh from these fields, even if you change none.")
    )
    repair_system_qos = _box(
        gettext_lazy("Repair it"), gettext_lazy("Writes it afresh from these fields, even if you change none.")
    )

    def __init__(self, data: Mapping[str, Any] | None, texts: Texts) -> None:
        """`texts` are the annotations as they were when the form was opened."""
        self.texts = texts
        super().__init__(data, initial=_initial(texts) | {"original": json.dumps(texts)})

    @classmethod
    def submitted(cls, data: Mapping[str, Any]) -> "NodeAnnotationsForm":
        written = written_object(data.get("original")) or {}
        return cls(data, texts_of({key: text for key, text in written.items() if isinstance(text, str)}))

    @property
    def version(self) -> str:
        return digest(self.texts, self.wanted)

    def bodies(self) -> dict[str, dict[str, Any]]:
        amounts, typed = self._typed()
        typed[keys.NODE_RESERVATION]["resources"] = {name: text for name, text in amounts.items() if text}
        bodies = {}
        for key, prefix, modifier in (
            (keys.NODE_RESERVATION, ("reserved_", "apply_"), "applyPolicy"),
            (keys.SYSTEM_QOS, "system_qos_", "cpusetExclusive"),
        ):
            edited = [name for name in self.changed_data if name.startswith(prefix)]
            if edited or self.cleaned_data[f"repair_{_SUFFIXES[key]}"]:
                # A policy or exclusivity goes when its values are cleared. Changed alone, it is sent on to be refused.
                has_values = any(value for name, value in typed[key].items() if name != modifier)
                bodies[key] = typed[key] if has_values or edited == [_FIELD_OF[modifier]] else {}
        return bodies


class BulkForm(AnnotationFields):
    """It starts empty, and an empty field is left as each node has it."""

    apply_policy = forms.ChoiceField(
        label=gettext_lazy("Apply policy"),
        choices=_LEAVE_OR_REMOVE + [(name, name) for name in POLICIES],
        required=False,
        help_text=_POLICY_HELP,
    )
    system_qos_exclusive = forms.ChoiceField(  # type: ignore[assignment]
        label=gettext_lazy("Exclusive"),
        choices=[*_LEAVE_OR_REMOVE, ("on", gettext_lazy("Yes")), ("off", gettext_lazy("No"))],
        required=False,
        help_text=_EXCLUSIVE_HELP,
    )
    nodes = forms.CharField(
        label=gettext_lazy("Nodes"),
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text=gettext_lazy("Names, with spaces or commas between."),
    )
    selector = _text(
        gettext_lazy("Or a label selector"), gettext_lazy("As for kubectl, such as pool=web,zone in (a,b)."), 2000
    )
    wave_size = forms.IntegerField(
        label=gettext_lazy("Nodes in a wave"), min_value=1, max_value=planning.LARGEST_WAVE, initial=planning.WAVE_SIZE
    )
    pause_seconds = forms.IntegerField(
        label=gettext_lazy("Seconds between waves"),
        min_value=0,
        max_value=planning.LONGEST_PAUSE_SECONDS,
        initial=planning.PAUSE_SECONDS,
    )

    def clean_nodes(self) -> list[str]:
        return str(self.cleaned_data["nodes"]).replace(",", " ").split()

    def bodies(self) -> dict[str, dict[str, Any]]:
        amounts, typed = self._typed()
        bodies = {key: _filled_in(fields) for key, fields in typed.items()}
        if resources := _filled_in(amounts):
            bodies[keys.NODE_RESERVATION]["resources"] = resources
        if (exclusive := bodies[keys.SYSTEM_QOS].get("cpusetExclusive")) is not None:
            bodies[keys.SYSTEM_QOS]["cpusetExclusive"] = exclusive == "on"
        return {key: body for key, body in bodies.items() if body}


def _filled_in(fields: Mapping[str, str]) -> dict[str, Any]:
    return {name: None if text.lower() == _REMOVE else text for name, text in fields.items() if text}


def _initial(texts: Texts) -> dict[str, Any]:
    """Values are shown as written, even the ones that Koordinator cannot read, so that they can be repaired."""
    fields = {n: v for key in texts for n, v in split_fields(key, written_object(texts[key]) or {})[0].items()}
    written = fields.get("resources")
    resources = {name: _shown(amount) for name, amount in written.items()} if isinstance(written, dict) else {}
    trims = fields.get("applyPolicy") in (None, "", annotations.DEFAULT_POLICY)
    return {
        "reserved_cpu": resources.pop(keys.CPU, ""),
        "reserved_memory": resources.pop(keys.MEMORY, ""),
        "reserved_other": ", ".join(f"{name}={amount}" for name, amount in resources.items()),
        "reserved_cpus": _shown(fields.get("reservedCPUs")),
        "apply_policy": annotations.DEFAULT_POLICY if trims else annotations.RESERVED_CPUS_ONLY,
        "system_qos_cpus": _shown(fields.get("cpuset")),
        "system_qos_exclusive": fields.get("cpusetExclusive") is not False,
    }


def _shown(value: Any) -> str:
    """On one line, or a browser's input would change it and the field would count as edited."""
    return "" if value is None else " ".join(str(value).replace("\0", "\ufffd").split())
