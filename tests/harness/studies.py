"""A study in a running console, put together through its routes."""

from urllib.parse import quote

from tests.harness.waiting import until

STUDIES = "/api/v1/studies"


class StudyInConsole:
    def __init__(self, console):
        self.console = console
        self.id = console.ask(STUDIES, method="POST").json["id"]

    def ask(self, method, route="", body=None, path=None, **headers):
        query = "" if path is None else f"?path={quote(path, safe='')}"
        return self.console.ask(f"{STUDIES}/{self.id}{route}{query}", body, method, **headers)

    def get(self, route=""):
        return self.ask("GET", route).json

    def add(self, path, content=b"x"):
        return self.ask("PUT", "/files", content, path)

    def add_folder(self, folder):
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            assert self.add(file.relative_to(folder.parent).as_posix(), file.read_bytes()).status == 204

    def uses(self):
        return {file["path"]: file["use"] for file in self.get("/files")}

    def set_options(self, **options):
        assert self.ask("PATCH", "/options", {"options": options}).status == 204

    def checked(self):
        """Its state once a new check has ended."""
        assert self.ask("POST", "/check").status == 202
        return until(lambda: not (state := self.get())["checking"] and state, 200, "the check")


def drop(tab, *paths):
    """Drags files or folders onto the page, as from a file manager."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        tab.devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 150, "y": 200, "data": data})
