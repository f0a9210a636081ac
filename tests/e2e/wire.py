"""Protobuf's wire format, for tests that write or read other tools' files."""

import struct


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def message(*fields):
    """Each field is (number, value): an int, a float, text, bytes, or a list that repeats it."""
    out = b""
    for number, values in fields:
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            elif isinstance(value, float):
                out += varint(number << 3 | 1) + struct.pack("<d", value)
            else:
                data = value.encode() if isinstance(value, str) else value
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def decode(data):
    """Field number -> its values, which are ints or bytes."""
    at, fields = 0, {}

    def take_varint():
        nonlocal at
        value = shift = 0
        while True:
            byte = data[at]
            at, value, shift = at + 1, value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(data):
        number, kind = divmod(take_varint(), 8)
        if kind == 0:
            value = take_varint()
        else:
            size = take_varint() if kind == 2 else {1: 8, 5: 4}[kind]
            assert at + size <= len(data), "a field runs past its message"
            value, at = data[at : at + size], at + size
            value = value if kind == 2 else int.from_bytes(value, "little")
        fields.setdefault(number, []).append(value)
    return fields
