"""The pods of a SparkApplication, which gives cores and heap sizes instead of pod templates."""

import re

from koordweb.kube.messages import Message
from koordweb.kube.parts import BadField, Json, Part

_MIB, _LEAST_OVERHEAD_MIB = 2**20, 384
_SIZE = re.compile(r"([0-9]{1,15})(?:([kmgtp])i?b?|(b))?")
_COPIED = ("affinity", "schedulerName", "priorityClassName", "hostNetwork")


def executors(spec: Part) -> int:
    """As many as are asked for at the start."""
    count = int(_number(_setting(spec, "executor.instances", "spark.executor.instances"), 0))
    is_dynamic = _setting(spec, "dynamicAllocation.enabled", "spark.dynamicAllocation.enabled").value in (True, "true")
    if not is_dynamic:
        return count or 1
    fields = (f"dynamicAllocation.{name}Executors" for name in ("initial", "min"))
    return max(count, *(int(_number(_setting(spec, field, f"spark.{field}"), 0)) for field in fields))


def template(role: str, spec: Part) -> Json:
    own = spec.at(role)
    pod = own.read("template.spec", Json()) | {name: own.value[name] for name in _COPIED if own.at(name).value}
    scheduler = _setting(spec, "batchScheduler", "spark.kubernetes.scheduler.name").read("", "")
    pod |= {"schedulerName": scheduler} if scheduler else {}
    pod["nodeSelector"] = _merged(own.at("template.spec.nodeSelector"), spec.at("nodeSelector"), own.at("nodeSelector"))
    pod["nodeSelector"] |= _prefixed(spec, "node.selector") | _prefixed(spec, f"{role}.node.selector")
    for name in ("tolerations", "initContainers"):
        pod[name] = [*own.read(f"template.spec.{name}", list[Json]()), *own.read(name, list[Json]())]
    mounted = [mount.read("name", "") for mount in own.at("volumeMounts").items()]
    pod["volumes"] = own.read("template.spec.volumes", list[Json]()) + [
        volume.value for volume in spec.at("volumes").items() if volume.read("name", "") in mounted
    ]
    first, *others = list(own.at("template.spec.containers").items()) or [Part({})]
    sides = {side: first.read(f"resources.{side}", Json()) | values for side, values in _resources(role, spec).items()}
    main = first.read("", Json()) | {"name": f"spark-kubernetes-{role}", "resources": sides}
    pod["containers"] = [main, *(other.value for other in others), *own.read("sidecars", list[Json]())]
    metadata = {
        f"{name}s": _merged(own.at(f"template.metadata.{name}s"), own.at(f"{name}s"))
        | _prefixed(spec, f"{role}.{name}")
        for name in ("label", "annotation")
    }
    return {"metadata": metadata, "spec": pod}


def _resources(role: str, spec: Part) -> dict[str, Json]:
    heap = _mebibytes(_setting(spec, f"{role}.memory", f"spark.{role}.memory"), 1024)
    factor = _number(
        _setting(
            spec, "memoryOverheadFactor", f"spark.{role}.memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor"
        ),
        0.4 if spec.read("type", "") in ("Python", "R") else 0.1,
    )
    overhead = _setting(spec, f"{role}.memoryOverhead", f"spark.{role}.memoryOverhead")
    memory = heap + _mebibytes(overhead, max(int(heap * factor), _LEAST_OVERHEAD_MIB))
    if role == "executor" and spec.read("type", "") == "Python":
        memory += _mebibytes(_setting(spec, "", "spark.executor.pyspark.memory"), 0)
    if role == "executor" and _setting(spec, "", "spark.memory.offHeap.enabled").value in (True, "true"):
        memory += _mebibytes(_setting(spec, "", "spark.memory.offHeap.size"), 0, bare="b")
    request = _setting(spec, f"{role}.coreRequest", f"spark.kubernetes.{role}.request.cores").value
    limits: Json = {"memory": f"{memory}Mi"}
    if limit := _setting(spec, f"{role}.coreLimit", f"spark.kubernetes.{role}.limit.cores").value:
        limits["cpu"] = limit
    if device := spec.read(f"{role}.gpu.name", ""):
        limits[device] = spec.read(f"{role}.gpu.quantity", 0)
    cores = request or _setting(spec, f"{role}.cores", f"spark.{role}.cores").value or 1
    return {"requests": {"cpu": cores, "memory": limits["memory"]}, "limits": limits}


def _setting(spec: Part, field: str, *keys: str) -> Part:
    """The spec's field, or else the first of these keys of `sparkConf`."""
    conf = spec.read("sparkConf", Json())
    places = [*([spec.at(field)] if field else []), *(Part(conf.get(key), ("spec", "sparkConf", key)) for key in keys)]
    return next((place for place in places if place.value is not None), Part(None))


def _prefixed(spec: Part, name: str) -> Json:
    prefix = f"spark.kubernetes.{name}."
    return {
        key.removeprefix(prefix): value
        for key, value in spec.read("sparkConf", Json()).items()
        if key.startswith(prefix)
    }


def _merged(*maps: Part) -> Json:
    return {key: value for part in maps for key, value in part.read("", Json()).items()}


def _number(part: Part, default: float) -> float:
    if part.value is None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", str(part.value)):
        raise BadField(part.path, Message("workload.no-number"))
    return float(part.value)


def _mebibytes(part: Part, default: int, bare: str = "m") -> int:
    """A JVM's size, whose units are binary whatever their case."""
    if part.value is None:
        return default
    if not (found := _SIZE.fullmatch(str(part.value).strip().lower())):
        raise BadField(part.path, Message("workload.no-jvm-size"))
    return (int(found[1]) << 10 * "bkmgtp".index(found[2] or found[3] or bare)) // _MIB
