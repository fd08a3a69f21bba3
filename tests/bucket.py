"""A bucket in memory, in gcsfs's place. It has what Cloud Storage has, and gcsfs's habits.

There are no folders or appends. Listings are remembered unless that is switched off, and a file
that is open for writing appears when it closes, even after an error. The account cannot read bucket
metadata, so an empty bucket appears not to exist. In `ZONAL_BUCKET`, an object is visible during
its upload, and only there can objects be moved.
"""

import pathlib

import fsspec
from fsspec.spec import AbstractBufferedFile

OBJECTS: dict[str, bytes] = {}
ZONAL_BUCKET = "in-memory-zonal"


class Bucket(fsspec.AbstractFileSystem):
    protocol = "gs", "gcs"

    def ls(self, path, detail=True, **_):
        path = self._strip_protocol(path)
        entries = self.dircache.get(path) or self._list(path)
        if not entries:
            raise FileNotFoundError(path)
        self.dircache[path] = entries
        return entries if detail else [entry["name"] for entry in entries]

    def _list(self, path):
        entries = {}
        for key, content in OBJECTS.copy().items():
            if key == path or key.startswith(f"{path}/"):
                child, slash, _ = key[len(path) + 1 :].partition("/")
                slash = slash or key.endswith("/")
                name, kind = f"{path}/{child}".rstrip("/"), "directory" if slash else "file"
                entries[name] = {"name": name, "type": kind, "size": 0 if slash else len(content)}
        return list(entries.values())

    def info(self, path, **options):
        path = self._strip_protocol(path)
        if "/" not in path:
            self.ls(path)
            return {"name": path, "type": "directory", "size": 0}
        storage_class = "RAPID" if _is_zonal(path) else "STANDARD"
        return super().info(path, **options) | {"storageClass": storage_class}

    def makedirs(self, path, exist_ok=False):
        bucket_name = self._strip_protocol(path).partition("/")[0]
        if not self.exists(bucket_name):
            raise FileNotFoundError(f"Bucket does not exist: {bucket_name}")

    def put_file(self, lpath, rpath, **_):
        key, content = self._strip_protocol(rpath), pathlib.Path(lpath).read_bytes()
        if _is_zonal(key):
            OBJECTS[key] = content[: len(content) // 2]
        self.finish_upload(key, content)

    def finish_upload(self, key, content):
        OBJECTS[key] = content

    def mv_file(self, source, destination):
        assert _is_zonal(self._strip_protocol(source)), "only a zonal bucket needs a move"
        OBJECTS[self._strip_protocol(destination)] = OBJECTS.pop(self._strip_protocol(source))

    def rm_file(self, path):
        OBJECTS.pop(self._strip_protocol(path), None)

    def mv(self, *_, **__):
        raise AssertionError("a bucket cannot rename")

    def _open(self, path, mode="rb", **_):
        assert mode in ("rb", "wb"), "a bucket cannot append"
        return _Object(self, path, mode)


def _is_zonal(key):
    return key.startswith(f"{ZONAL_BUCKET}/")


class _Object(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        try:
            return OBJECTS[self.path][start:end]
        except KeyError:
            raise FileNotFoundError(self.path) from None

    def _upload_chunk(self, final=False):
        if final:
            OBJECTS[self.path] = self.buffer.getvalue()
        return final


for _name in Bucket.protocol:
    fsspec.register_implementation(_name, Bucket, clobber=True)
