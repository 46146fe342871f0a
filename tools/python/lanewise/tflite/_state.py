"""Turns resource variables into variable tensors, and takes out the operators that only set them up."""

from dataclasses import replace

from .._error import Error
from ._model import COPY, Model, ModelTensor, Operator

_USES = ("READ_VARIABLE", "ASSIGN_VARIABLE")


def _names(operators: list[Operator]) -> dict[ModelTensor, bytes]:
    """For each handle. TFLite Micro's containers do not keep variables of one name apart reliably."""
    handles = [each for each in operators if each.name == "VAR_HANDLE" and len(each.outputs) == 1]
    pairs = {
        (each.options.get("SharedName") or b"", each.options.get("Container") or b"") for each in handles
    }
    if len(dict(pairs)) != len(pairs):
        raise Error("variables of one name lie in several containers")
    return {each.output: each.options.get("SharedName") or b"" for each in handles}


def _variable(name: bytes, value: ModelTensor) -> ModelTensor:
    """It is like the first value that is assigned to it."""
    text = name[:200].decode(errors="replace").replace("\0", "") or "variable"
    return replace(value, name=text, data=None, open_axes=(), is_variable=True, is_resource=True)


def split_state(model: Model) -> tuple[Model, Model, list[ModelTensor]]:
    """The model for every run, the one that CALL_ONCE runs, and the variables that the latter gives."""
    once: list[Operator] = []
    main: list[Operator] = []
    for operator in model.operators:
        if operator.name == "CALL_ONCE" and not any(each.name in _USES for each in main):
            once += operator.subgraphs[0].operators
        else:
            main.append(operator)
    names, variables = _names(main + once), dict[bytes, ModelTensor]()
    for operator in main + once:
        handle, value = operator.optional(0), operator.optional(1)
        if (
            operator.name == "ASSIGN_VARIABLE"
            and handle in names
            and value
            and names[handle] not in variables
        ):
            variables[names[handle]] = _variable(names[handle], value)

    def resolved(operators: list[Operator]) -> list[Operator]:
        found = []
        for operator in operators:
            handle = operator.optional(0)
            if operator.name in _USES and (handle not in names or names[handle] not in variables):
                raise Error(f"{operator.place}: it uses no variable that the model assigns")
            if operator.name in _USES and handle:
                found.append(replace(operator, inputs=[variables[names[handle]], *operator.inputs[1:]]))
            elif operator.name != "VAR_HANDLE":
                found.append(operator)
        return found

    started = list(variables.values()) if once else []
    outputs = [replace(each, is_variable=False) for each in started]
    pairs = zip(started, outputs, strict=True)
    copies = [
        Operator(COPY, [each], [output], {}, "NONE", f"variable '{each.name}'") for each, output in pairs
    ]
    return replace(model, operators=resolved(main)), Model([], outputs, resolved(once) + copies), started
