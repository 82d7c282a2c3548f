"""GGUF models from the Hugging Face hub, or from the mirror that HF_ENDPOINT names."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from toolrun.core import urls
from toolrun.core.errors import EndpointError, UsageError
from toolrun.model.local import cache
from toolrun.model.local.cache import Reporter
from toolrun.model.local.download import Denied, Download, connect, fetch_all, get

_USUAL_QUANTIZATIONS = ("Q4_K_M", "Q8_0")
_PART = r"(?i)(-\d{5}-of-\d{5})?\.gguf$"


class HubModel:
    """A model that is named as `owner/name` or `owner/name:quantization`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._repository, _, self._quantization = name.partition(":")
        self._folder = cache.folder() / "models" / self._repository.replace("/", "--")
        self._receipt = self._folder / f"{self._quantization.upper() or 'default'}.json"

    @property
    def endpoint(self) -> str:
        return urls.checked(os.environ.get("HF_ENDPOINT") or "https://huggingface.co", "HF_ENDPOINT").rstrip(
            "/"
        )

    def cached(self) -> dict[str, Path]:
        """Its "model", any further parts, and any "projector" for images. Empty if it must be fetched."""
        return cache.read_receipt(self._receipt)

    def find(self) -> dict[str, Download]:
        """Ask the hub which files it is made of."""
        listed = self._listing()
        projectors = [name for name in listed if "mmproj" in name.lower()]
        first, *others = self._choose([name for name in listed if name not in projectors])
        found = {"model": listed[first]} | {name: listed[name] for name in others}
        if projectors:
            found["projector"] = listed[min(projectors, key=lambda name: (not _has(name, "F16"), name))]
        return found

    def fetch(self, found: dict[str, Download], reporter: Reporter) -> dict[str, Path]:
        with cache.filling(self._folder, reporter):
            for download in found.values():
                self._link_to_shared_copy(download)
            try:
                fetch_all(self.name, list(found.values()), _credentials(), reporter)
            except Denied as error:
                raise _refused(error) from None
            paths = {role: download.path for role, download in found.items()}
            cache.write_receipt(self._receipt, paths)
        return paths

    def _listing(self) -> dict[str, Download]:
        url = f"{self.endpoint}/api/models/{self._repository}?blobs=true"
        try:
            with connect(url) as client, get(client, url, _credentials()) as response:
                response.read()
            about = response.json()
            revision = about["sha"] if about["sha"].isalnum() else "main"
            return {
                name: Download(
                    f"{self.endpoint}/{self._repository}/resolve/{revision}/{quote(name)}",
                    self._folder / revision / quote(str(PurePosixPath(name)), safe=""),
                    int(file["size"]) if file.get("size") else None,
                    (file.get("lfs") or {}).get("sha256"),
                )
                for file in about["siblings"]
                if (name := file["rfilename"]).lower().endswith(".gguf")
            }
        except Denied as error:
            raise _refused(error) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"GET {urls.shown(url)} did not return a model's list of files"
            raise EndpointError(message, "check HF_ENDPOINT and any proxy") from None

    def _choose(self, names: list[str]) -> list[str]:
        """The files of one quantization: a large one comes in parts."""
        if not names:
            hint = f"llama.cpp runs only those; a conversion is often published as {self._repository}-GGUF"
            raise UsageError(f"{self._repository} has no GGUF file", hint)
        stems = sorted({re.sub(_PART, "", name) for name in names}, key=lambda stem: (len(stem), stem))
        wanted = [re.sub(_PART, "", self._quantization)] if self._quantization else _USUAL_QUANTIZATIONS
        fitting = [stem for tag in wanted for stem in stems if _has(stem, tag)]
        if self._quantization and not fitting:
            raise UsageError(
                f'{self._repository} has no "{self._quantization}"', f"it has {', '.join(stems)}"
            )
        return sorted(name for name in names if re.sub(_PART, "", name) == (fitting or stems)[0])

    def _link_to_shared_copy(self, download: Download) -> None:
        """Other programs keep a model in the hub's own cache, under its checksum."""
        home = os.environ.get("HF_HOME") or Path(
            os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface"
        )
        shared = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser().absolute()
        if download.sha256 and download.sha256.isalnum() and not download.path.exists():
            copy = shared / f"models--{self._folder.name}" / "blobs" / download.sha256
            if os.path.isfile(copy):
                download.path.parent.mkdir(exist_ok=True)
                download.path.unlink(missing_ok=True)
                download.path.symlink_to(copy)


def _has(name: str, tag: str) -> bool:
    """Q4_K is not Q4_K_M, nor F16 BF16."""
    return bool(re.search(rf"(?i)(?<![a-z0-9]){re.escape(tag)}(?!\w)", name))


def _credentials() -> dict[str, str]:
    token = os.environ.get("HF_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError("HF_TOKEN holds a line break or a character outside ASCII", "check its value")
    return {"authorization": f"Bearer {token}"} if token else {}


def _refused(error: Denied) -> UsageError:
    hint = "check the model's name; a private or gated one needs an HF_TOKEN that may read it"
    return UsageError(error.message, hint)
