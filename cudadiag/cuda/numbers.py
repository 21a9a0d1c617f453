"""The types of single numbers, by their names in C++ and in the array libraries."""

import struct
from typing import Literal, NamedTuple

Kind = Literal["bool", "int", "uint", "float", "complex"]
FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


class Number(NamedTuple):
    dtype: str
    kind: Kind
    size: int

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")


# `char` is left out: as an element, it stands for memory of any type.
_SPELLINGS = {
    Number("bool", "bool", 1): "",
    Number("int8", "int", 1): "signed char,int8_t",
    Number("int16", "int", 2): "short,int16_t",
    Number("int32", "int", 4): "int,int32_t",
    Number("int64", "int", 8): "long,long long,int64_t,ptrdiff_t,intptr_t,ssize_t",
    Number("uint8", "uint", 1): "unsigned char,uint8_t",
    Number("uint16", "uint", 2): "unsigned short,uint16_t",
    Number("uint32", "uint", 4): "unsigned int,uint32_t",
    Number("uint64", "uint", 8): "unsigned long,unsigned long long,uint64_t,size_t,uintptr_t",
    Number("float16", "float", 2): "half,__half",
    Number("bfloat16", "float", 2): "nv_bfloat16,__nv_bfloat16",
    Number("float32", "float", 4): "float",
    Number("float64", "float", 8): "double",
    Number("complex64", "complex", 8): "complex<float>,cuComplex,cuFloatComplex",
    Number("complex128", "complex", 16): "complex<double>,cuDoubleComplex",
}
_BY_NAME = {
    name: number
    for number, names in _SPELLINGS.items()
    for name in filter(None, (number.dtype, *names.split(",")))
}
_LIBRARIES = ("std", "cuda", "thrust", "pycuda")


def number_type(name: str) -> Number | None:
    """None for a pointer, a vector, a struct, or any name that is not known."""
    scope, _, last = name.rpartition("::")
    return _BY_NAME.get(last if scope.partition("::")[0] in _LIBRARIES else name)


def read_number(number: Number, data: bytes) -> str:
    """The value in these bytes, as it is shown. Empty if they are not of that type's size."""
    if len(data) != number.size or number.kind == "complex":
        return ""
    if number.kind == "bool":
        return "true" if any(data) else "false"
    if number.is_integer:
        return f"{int.from_bytes(data, 'little', signed=number.kind == 'int'):,}"
    data = bytes(2) + data if number.dtype == "bfloat16" else data
    return f"{struct.unpack(FLOAT_FORMATS[len(data)], data)[0]:.6g}"
