"""The web server: it checks who asks, and passes each request to the workspace."""

import json
import secrets
import socket
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field, StringConstraints

from dragon_baseline.drafts import scratch_folder
from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling import screens
from dragon_baseline.labelling.changes import Changes
from dragon_baseline.labelling.columns import read_typed
from dragon_baseline.labelling.listing import Filter, list_reports
from dragon_baseline.labelling.loop import Conflict, Stream
from dragon_baseline.labelling.readings import Draft, Note, Reading, Step
from dragon_baseline.labelling.sheet import write_own_labels
from dragon_baseline.labelling.study import FIELDS_DRAFT, MOST_ROWS, Study
from dragon_baseline.labelling.workspace import Workspace
from dragon_baseline.log import collect_warnings, collected_warnings, logger

HOST, USUAL_PORT = "127.0.0.1", 8642
STATIC = Path(__file__).parent / "static"
# Named here, because Windows may call a script plain text, which a browser then refuses to run.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MOST_REQUEST_BYTES = 2_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Reader = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


class Asking(BaseModel):
    reader: Reader
    stream: Stream = Stream.MIXED


class Answering(BaseModel):
    reader: Reader
    report: int
    step: Literal["label", "check", "second", "settle"] = "label"
    values: dict[str, Any] = {}
    unsure: bool = False
    skipped: bool = False
    note: Note = ""
    previous: int = 0
    accepted: list[str] = []
    version: int | None = None  # of the fields that the reader saw


class Drafting(BaseModel):
    reader: Reader
    report: int = Field(gt=FIELDS_DRAFT, le=MOST_ROWS)
    is_second: bool = False
    version: int
    content: Draft | None


class DraftingFields(BaseModel):
    reader: Reader
    content: dict[str, Any] | None  # only the page reads it


class Typed(BaseModel):
    field: str
    column: str | None = None  # of a field of rows
    text: str = Field(max_length=200)


class Defining(BaseModel):
    reader: Reader
    version: int
    content: Schema
    changes: Changes = Changes()


class Searching(BaseModel):
    reader: Reader
    reveal: bool = False
    which: Filter = Filter.DONE
    query: str = Field("", max_length=200)
    offset: int = Field(0, ge=0, le=10**7)


def make_app(workspace: Workspace, token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    hosts = {f"{HOST}:{port}", f"localhost:{port}"}
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}

    def refusal(request: Request) -> Response | None:
        headers = request.headers
        # Another site can point its own name at this address, or send requests here from its page.
        if (host := headers.get("host")) not in hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error(403, f"Open this page as http://{HOST}:{port}")
        is_known = secrets.compare_digest(headers.get("authorization", "").encode(), f"Bearer {token}".encode())
        if request.url.path.startswith("/api/") and not is_known:
            return _error(401, "Open the link that `dragon label` printed.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
            return _error(413, f"A request must state its length, of at most {MOST_REQUEST_BYTES:,} bytes.")
        return None

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = refusal(request) or await proceed(request)
        except InputError as error:
            response = _error(400, str(error))
        except Conflict as conflict:
            response = JSONResponse({"error": "It was answered elsewhere.", "answer": asdict(conflict.answer)}, 409)
        except sqlite3.OperationalError as error:  # such as a full disk
            response = _error(500, f"The study's file cannot be used: {error}.")
        except Exception as error:  # Its message may quote a report, so the server must not log it.
            logger.warning(f"A request failed: {describe_crash(error)}")
            response = _error(500, f"Something went wrong: {describe_crash(error)}.")
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        place = ": ".join(str(key) for key in fault["loc"] if key not in ("body", "content", "fields"))
        return _error(400, f"{place and place + ': '}{fault['msg'].removeprefix('Value error, ')}")

    app.include_router(_make_api(workspace), prefix="/api")

    @app.get("/")
    @app.get("/{name}")
    def static(name: str = "index.html") -> Response:
        if name not in files:
            return _error(404, "There is no such page.")
        return FileResponse(files[name], media_type=MEDIA_TYPES[files[name].suffix])

    return app


def _make_api(workspace: Workspace) -> APIRouter:
    api, loop, study, lock = APIRouter(), workspace.loop, workspace.study, workspace.lock

    @api.get("/screens/{name}")
    def screen(
        name: Literal["summary", "fields", "progress", "check", "finish"], reader: str = "", reveal: bool = False
    ) -> Any:
        with lock:
            return {
                "summary": screens.summary(workspace),
                name: getattr(screens, name)(workspace, screens.Viewer(reader, reveal)),
            }

    @api.post("/fields")
    def set_fields(asked: Defining) -> Any:
        with lock, collect_warnings():
            if asked.version != study.last_schema:
                raise InputError("The fields were changed in another tab. Reload this page to see them.")
            loop.set_fields(asked.content, asked.reader, asked.changes)
            study.keep_draft(asked.reader, FIELDS_DRAFT, None)
            workspace.train()
            return {"warnings": collected_warnings(), "summary": screens.summary(workspace)}

    @api.post("/next")
    def next_report(asked: Asking) -> Any:
        with lock:
            return {"report": loop.next_report(asked.reader, asked.stream), "summary": screens.summary(workspace)}

    @api.get("/reports/{report}")
    def view(report: int, reader: Reader, blind: bool = False) -> Any:
        with lock:
            return {"report": loop.view(report, reader, blind=blind), "summary": screens.summary(workspace)}

    @api.post("/answers")
    def answer(asked: Answering) -> Any:
        with lock:
            reading = Reading(**asked.model_dump(exclude={"step", "version"}), step=Step(asked.step))
            # A colleague may have renamed a field, or changed its unit, while this report was open.
            for changes in study.changes_since(asked.version or study.last_schema):
                reading = changes.of_reading(reading)
            loop.answer(reading)
            workspace.train()
        return {}

    @api.post("/drafts")
    def keep_draft(asked: Drafting) -> Any:
        with lock:
            draft = asked.content
            for changes in study.changes_since(asked.version):
                draft = changes.of_draft(draft) if draft else None
            content = draft.model_dump_json() if draft else None
            study.keep_draft(asked.reader, asked.report, content, is_second=asked.is_second)
        return {}

    @api.post("/drafts/fields")
    def keep_fields(asked: DraftingFields) -> Any:
        with lock:
            study.keep_draft(asked.reader, FIELDS_DRAFT, json.dumps(asked.content) if asked.content else None)
        return {}

    @api.post("/typed")
    def read_number_or_date(asked: Typed) -> Any:
        field = loop.schema.fields.get(asked.field)
        field = field.columns.get(asked.column) if field and asked.column else field
        if not field or field.kind not in (Kind.NUMBER, Kind.DATE):
            raise InputError("The fields were changed. Reload this page.")
        with lock:
            return {"value": read_typed(field, asked.text, loop.typing_options)}

    # These two may read the whole study, so each opens it anew and holds up no answer.

    @api.post("/search")
    def search(asked: Searching) -> Any:
        with closing(Study(study.folder)) as own:
            entries, has_more = list_reports(
                own, asked.reader, asked.which, asked.query, asked.offset, reveal=asked.reveal
            )
        with lock:
            study.refresh()  # to learn what the reader has now seen
        return {"entries": entries, "has_more": has_more}

    @api.get("/sheet/own")
    def own_labels() -> Response:
        _ = loop.schema
        with closing(Study(study.folder)) as own, scratch_folder(own.folder) as scratch:
            return _download(write_own_labels(own, Path(scratch, "labels-so-far")))

    @api.get("/sheet/finished")
    def finished_sheet(long_table: Annotated[int | None, Query(ge=0)] = None) -> Response:
        result = workspace.finishing.result
        names = [] if result is None else [result.sheet] if long_table is None else result.long_tables[long_table:]
        if not names or not (study.folder / names[0]).is_file():
            raise InputError("There is no sheet in the study's folder. Finish again to write it.")
        return _download(study.folder / names[0])

    @api.post("/finish/start")
    def finish() -> Any:
        with lock:
            workspace.finish()
        return {}

    @api.post("/finish/stop")
    def stop_finishing() -> Any:
        workspace.stop_finishing()
        return {}

    return api


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _download(path: Path) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)


def listen(port: int | None) -> socket.socket:
    """Without a port, the usual one is tried first: a tab that is still open then finds a restarted server."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, USUAL_PORT))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}") from None


class Server(uvicorn.Server):
    """`link` works as soon as this is made. Requests wait until `serve_forever` runs."""

    def __init__(self, workspace: Workspace, port: int | None = None) -> None:
        self._socket, token = listen(port), secrets.token_urlsafe(24)
        port = self._socket.getsockname()[1]
        # A browser sends nothing after the `#`, so the token is in no request line and no log.
        self.link = f"http://{HOST}:{port}/#{workspace.study.about.id}.{token}"
        app = make_app(workspace, token, port)
        quiet: dict[str, Any] = {
            "log_config": None,
            "log_level": "critical",
            "access_log": False,
            "server_header": False,
        }
        super().__init__(
            uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, timeout_graceful_shutdown=3, **quiet)
        )

    def serve_forever(self) -> None:
        with self._socket, suppress(KeyboardInterrupt):
            self.run([self._socket])
