"""Protocol buffer classes for TensorFlow's file formats, without TensorFlow."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format


def message_class(description: str, name: str) -> Any:
    """The class of one message in a file descriptor that is given as text."""
    pool = descriptor_pool.DescriptorPool()  # Its own, so that it cannot clash with TensorFlow's.
    pool.Add(text_format.Parse(description, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
