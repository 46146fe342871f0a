"""The windows that convolutions and pools slide over an image."""

from ..._error import Error
from .._graph import Field
from .._model import Operator
from .._shapes import Shapes, like_input
from .._sizes import MisfitError, Shape, Size, maximum, present

SAME_PADDING, VALID_PADDING = 0, 1


def window_of(operator: Operator) -> tuple[list[int], list[int], list[int]]:
    """The kernel, strides and dilations."""
    options = operator.options
    kernel = [options.get("FilterHeight", 0), options.get("FilterWidth", 0)]
    if "CONV" in operator.name:
        kernel = list(operator.operand(1).shape[1:3])
    strides = [options.get("StrideH", 0), options.get("StrideW", 0)]
    dilations = [options.get("DilationHFactor", 1), options.get("DilationWFactor", 1)]
    if min(*strides, *dilations, *kernel) < 1:
        raise Error(f"the window is {kernel}, the strides {strides} and the dilations {dilations}")
    if options["Padding"] not in (SAME_PADDING, VALID_PADDING):
        raise Error(f"the padding is {options['Padding']}, but must be 0 (SAME) or 1 (VALID)")
    return kernel, strides, dilations


def pooled(operator: Operator, shapes: Shapes) -> Shape:
    source = like_input(operator, shapes)
    if len(source) != 4:
        raise Error(f"the input has the shape {present(source)}, but needs four axes")
    image = []
    for size, kernel, stride, dilation in zip(source[1:3], *window_of(operator), strict=True):
        reach = 0 if operator.options["Padding"] == SAME_PADDING else (kernel - 1) * dilation
        if reach and size.value <= reach and (size.is_open or size.value <= reach - stride):
            raise MisfitError(f"a window of {reach + 1} does not fit the shape {present(source)}", size, 2)
        image.append((size - reach + stride - 1) // stride)
    return (source[0], *image, source[3])


def window_fields(operator: Operator, shapes: Shapes) -> dict[str, Field]:
    """Strides, dilations and padding, for two spatial axes."""
    kernel, strides, dilations = window_of(operator)
    totals = [Size(0), Size(0)]
    if operator.options["Padding"] == SAME_PADDING:
        for i, size in enumerate(like_input(operator, shapes)[1:3]):
            reach = (kernel[i] - 1) * dilations[i]
            totals[i] = maximum(reach - (size - 1) % strides[i], 0) if reach else Size(0)
    before = [total // 2 for total in totals]
    after = [total - total // 2 for total in totals]
    return {"stride": strides, "dilation": dilations, "pad_before": before, "pad_after": after}
