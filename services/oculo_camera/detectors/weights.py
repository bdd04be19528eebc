"""The networks' weights: found in a folder, or fetched into it from their makers. Always checked by hash."""

import hashlib
import threading
import time
from pathlib import Path
from typing import NamedTuple

from oculo.errors import Code, OculoError
from oculo.messages.camera import WeightsDownload

RETRY_S = 10.0
SILENCE_S = 15.0


class WeightsFile(NamedTuple):
    url: str
    sha256: str
    size_bytes: int

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class ModelFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._failures: dict[WeightsFile, tuple[float, str]] = {}
        self.download: WeightsDownload | None = None
        """The one in progress."""

    def read(self, weights: WeightsFile) -> bytes:
        """Never waits for the network. It starts the download, and refuses as `unfinished` meanwhile."""
        path = self._folder / weights.name
        with self._lock:
            try:
                content = path.read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                raise self._absence(weights) from None
            except OSError as error:
                raise OculoError(f"Can't read {path}: {error.strerror}.", Code.NOT_FOUND) from None
        if hashlib.sha256(content).hexdigest() != weights.sha256:
            raise OculoError(
                f"{path} has the wrong hash. Delete it, or replace it with {weights.url}",
                Code.NOT_FOUND,
            )
        return content

    def _absence(self, weights: WeightsFile) -> OculoError:
        retry_s, failure = self._failures.get(weights, (0.0, ""))
        if time.monotonic() < retry_s:
            return OculoError(failure, Code.NOT_FOUND)
        if (download := self.download) is None:
            download = self.download = WeightsDownload(name=weights.name, share=0)
            threading.Thread(target=self._fetch, args=(weights,), name="download", daemon=True).start()
        return OculoError(f"Downloading {download.name}: {download.share:.0%}.", Code.UNFINISHED)

    def _fetch(self, weights: WeightsFile) -> None:
        import pooch
        import requests

        def receive(url: str, file: str, _: object) -> None:
            with requests.get(url, stream=True, timeout=SILENCE_S) as answer, Path(file).open("wb") as part:
                answer.raise_for_status()
                for chunk in answer.iter_content(8192):
                    part.write(chunk)
                    if part.tell() > weights.size_bytes:
                        return
                    self.download = WeightsDownload(name=weights.name, share=part.tell() / weights.size_bytes)

        why = "it failed"
        try:
            pooch.retrieve(weights.url, weights.sha256, weights.name, self._folder, downloader=receive)
            why = ""
        except requests.HTTPError as error:
            why = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
        except requests.RequestException:  # Its words may quote a proxy's password.
            why = "the connection failed"
        except OSError:
            why = f"{self._folder} can't be written to"
        except ValueError:
            why = "what came has the wrong hash"
        finally:
            with self._lock:
                self.download = None
                if why:
                    self._failures[weights] = (
                        time.monotonic() + RETRY_S,
                        f"Can't download {weights.name}: {why}. Try again, or put {weights.url} "
                        "in a folder on the camera's machine, and name that folder in OCULO_MODELS.",
                    )
