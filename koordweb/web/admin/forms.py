"""The fields of the two node annotations."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from django import forms

from koordweb.edits import values
from koordweb.edits.apply import NodeEdit, version_of
from koordweb.edits.values import Limits, Refused
from koordweb.kube import annotations, cpulist, keys, quantity

_RESERVATION_FIELDS = ("reserved_cpu", "reserved_memory", "reserved_other", "reserved_cpus", "apply_policy")
_SYSTEM_QOS_FIELDS = ("system_qos_cpus", "system_qos_exclusive")


def _text(label: str, help_text: str, longest: int = 100) -> forms.CharField:
    widget = forms.TextInput({"class": "vTextField"})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=longest, widget=widget)


class NodeAnnotationsForm(forms.Form):
    """An annotation is written only if one of its fields was changed."""

    original = forms.CharField(widget=forms.HiddenInput)
    reserved_cpu = _text("CPU", "An amount, such as 2 or 1500m. koordlet then picks the CPU ids.")
    reserved_memory = _text("Memory", "Such as 4Gi.")
    reserved_other = _text("Other resources", "Such as ephemeral-storage=20Gi, with commas between.", 2000)
    reserved_cpus = _text("Reserved CPUs", "CPU ids, such as 0-3,8. Their number takes the place of the amount.", 2000)
    apply_policy = forms.ChoiceField(
        choices=[(name, name) for name in (annotations.DEFAULT_POLICY, annotations.RESERVED_CPUS_ONLY)],
        help_text="Default also lowers what the scheduler may allocate. ReservedCPUsOnly does not: choose it when "
        "kubelet already reserves the same amount.",
    )
    remove_reservation = forms.BooleanField(label="Remove the reservation", required=False)
    system_qos_cpus = _text("System QoS CPUs", "CPU ids for pods of QoS class SYSTEM, such as 4-5.", 2000)
    system_qos_exclusive = forms.BooleanField(
        label="Exclusive", required=False, help_text="Withholds these CPUs from LSE and LSR pods and the shared pools."
    )
    remove_system_qos = forms.BooleanField(label="Remove System QoS", required=False)

    def __init__(self, data: Mapping[str, Any] | None, *, original: Mapping[str, str], limits: Limits) -> None:
        self._original, self._limits = original, limits
        self._texts: dict[str, str | None] = {}
        super().__init__(data, initial=_initial(original))

    @staticmethod
    def original_in(data: Mapping[str, Any]) -> dict[str, str]:
        """The annotations as they were when the form was opened."""
        written = values.written_object(data.get("original"))
        return {key: text for key, text in written.items() if isinstance(text, str)}

    def clean(self) -> None:
        if self.errors:
            return
        groups = (
            (keys.NODE_RESERVATION, "remove_reservation", _RESERVATION_FIELDS, self._reservation),
            (keys.SYSTEM_QOS, "remove_system_qos", _SYSTEM_QOS_FIELDS, self._system_qos),
        )
        for key, removal, fields, build in groups:
            if self.cleaned_data[removal]:
                self._texts[key] = None
            elif set(fields).intersection(self.changed_data):
                text = values.rewritten(self._original.get(key), build())
                self._texts[key] = None if text == "{}" else text

    def to_edit(self, node: str) -> NodeEdit:
        changed = {key: text for key, text in self._texts.items() if text != self._original.get(key)}
        return NodeEdit(node, changed, {key: version_of(self._original.get(key)) for key in changed})

    def _reservation(self) -> dict[str, Any]:
        limits, policy = self._limits, self.cleaned_data["apply_policy"]
        cpus = self._checked("reserved_cpus", lambda text: values.clean_cpu_list(text, limits))
        cpu = self._checked("reserved_cpu", lambda text: values.clean_amount(keys.CPU, text, limits))
        memory = self._checked("reserved_memory", lambda text: values.clean_amount(keys.MEMORY, text, limits))
        others = self._checked("reserved_other", self._other_resources) or {}
        resources = {name: amount for name, amount in {keys.CPU: cpu, keys.MEMORY: memory, **others}.items() if amount}
        if cpu and cpus and quantity.nanos(cpu) != (count := len(cpulist.parse(cpus))) * quantity.NANO:
            self.add_error(
                "reserved_cpu", f"Koordinator would ignore this, and reserve the {count} listed CPUs. Clear one."
            )
        reserves = bool(resources or cpus)
        if (
            not reserves
            and not self.errors
            and set(self.changed_data).intersection(_RESERVATION_FIELDS) == {"apply_policy"}
        ):
            self.add_error("apply_policy", "A policy needs something to apply to. Give CPUs or an amount as well.")
        return {"resources": resources or None, "reservedCPUs": cpus, "applyPolicy": policy if reserves else None}

    def _system_qos(self) -> dict[str, Any]:
        cpus = self._checked("system_qos_cpus", lambda text: values.clean_cpu_list(text, self._limits))
        return {"cpuset": cpus, "cpusetExclusive": self.cleaned_data["system_qos_exclusive"] if cpus else None}

    def _other_resources(self, text: str) -> dict[str, str]:
        resources: dict[str, str] = {}
        for item in filter(str.strip, text.split(",")):
            name, equals, amount = map(str.strip, item.partition("="))
            if not equals or name in (keys.CPU, keys.MEMORY, *resources):
                raise Refused(f"Write {item.strip()!r} as name=amount, once, and CPU and memory in their own fields.")
            resources[name] = values.clean_amount(name, amount, self._limits)
        return resources

    def _checked(self, field: str, clean: Callable[[str], Any]) -> Any:
        """None for a field that is empty or refused."""
        try:
            return clean(self.cleaned_data[field]) if self.cleaned_data[field] else None
        except Refused as refusal:
            self.add_error(field, str(refusal))
            return None


def _initial(original: Mapping[str, str]) -> dict[str, Any]:
    """Values are shown as written, even the ones that Koordinator cannot read, so that they can be repaired."""
    reservation = values.written_object(original.get(keys.NODE_RESERVATION))
    system_qos = values.written_object(original.get(keys.SYSTEM_QOS))
    written = values.written_field(reservation, "resources")
    resources = {name: _shown(amount) for name, amount in written.items()} if isinstance(written, dict) else {}
    trims = _shown(values.written_field(reservation, "applyPolicy")) in ("", annotations.DEFAULT_POLICY)
    return {
        "original": json.dumps(original),
        "reserved_cpu": resources.pop(keys.CPU, ""),
        "reserved_memory": resources.pop(keys.MEMORY, ""),
        "reserved_other": ", ".join(f"{name}={amount}" for name, amount in resources.items()),
        "reserved_cpus": _shown(values.written_field(reservation, "reservedCPUs")),
        "apply_policy": annotations.DEFAULT_POLICY if trims else annotations.RESERVED_CPUS_ONLY,
        "system_qos_cpus": _shown(values.written_field(system_qos, "cpuset")),
        "system_qos_exclusive": values.written_field(system_qos, "cpusetExclusive") is not False,
    }


def _shown(value: Any) -> str:
    return "" if value is None else str(value).strip()
