"""Writes images as archives in the OCI layout, which `ctr images import` reads."""
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

OCI: str = "application/vnd.oci.image"


@dataclass(frozen=True)
class Image:
    name: str
    entry_point: str
    # What its file system holds.
    files: Mapping[str, bytes] = field(default_factory=dict)
    # Programs that are layers of their own, which make it a WebAssembly artifact.
    wasm_layers: Sequence[bytes] = ()
    user: str = ""

    @property
    def reference(self) -> str:
        return f"localhost/{self.name}:latest"

    def archive(self) -> bytes:
        contents: dict[str, bytes] = {"oci-layout": encode({"imageLayoutVersion": "1.0.0"})}

        def store(media_type: str, blob: bytes) -> dict[str, object]:
            contents[f"blobs/{digest(blob).replace(':', '/')}"] = blob
            return {"mediaType": media_type, "digest": digest(blob), "size": len(blob)}

        file_system = tar(self.files)
        config = {"os": "wasip1", "architecture": "wasm",
                  "config": {"Entrypoint": [self.entry_point], "User": self.user},
                  "rootfs": {"type": "layers", "diff_ids": [digest(file_system)]}}
        manifest = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json",
                    "config": store(f"{OCI}.config.v1+json", encode(config)),
                    "layers": [store(f"{OCI}.layer.v1.tar", file_system),
                               *(store("application/wasm", layer) for layer in self.wasm_layers)]}
        entry = store(f"{OCI}.manifest.v1+json", encode(manifest))
        entry["annotations"] = {"io.containerd.image.name": self.reference}
        return tar({**contents, "index.json": encode({"schemaVersion": 2, "manifests": [entry]})})


def digest(blob: bytes) -> str:
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


def encode(value: object) -> bytes:
    return json.dumps(value).encode()


def tar(files: Mapping[str, bytes]) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return output.getvalue()
