"""`tf.train.Example` without TensorFlow: a map from names to lists of bytes, floats or integers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf import message

from s4jax.data.messages import message_class
from s4jax.errors import InputError

type Features = Mapping[str, Any]

_MESSAGES = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "floats" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "integers" number: 3 type_name: "Integers" oneof_index: 0 } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" } }
message_type { name: "Features"
  field { name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Example"
  field { name: "features" number: 1 type_name: "Features" } }
"""
_Example = message_class(_MESSAGES, "Example")


def serialise(features: Mapping[str, np.ndarray | bytes | list[bytes]]) -> bytes:
    """Arrays are flattened. The same features always give the same bytes."""
    example = _Example()
    for key, values in features.items():
        feature = example.features.entries.add(key=key).feature
        if isinstance(values, np.ndarray):
            holder = feature.floats if values.dtype.kind == "f" else feature.integers
            values = values.ravel().tolist()
        else:
            holder = feature.bytes
            values = [values] if isinstance(values, bytes) else values
        holder.SetInParent()  # Even an empty list has a type.
        holder.value.extend(values)
    return example.SerializeToString()


def parse(payload: bytes, place: str) -> Features:
    """Each feature as a flat list."""
    try:
        entries = _Example.FromString(payload).features.entries
    except message.DecodeError as error:
        raise InputError(f"{place}: not a tf.train.Example") from error
    return {
        entry.key: getattr(entry.feature, entry.feature.WhichOneof("kind") or "bytes").value[:]
        for entry in entries
    }
