"""The HTTP interface: those routes of MONAI Label that its clients need, each behind a check of its fields.

The training routes are our own, in MONAI Label's format, since it stops a training with SIGKILL.
"""

import json
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, File, Form, HTTPException, Path, Query, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from monailabel.endpoints import activelearning, datastore, infer, info, session
from monailabel.interfaces.utils.app import app_instance
from pydantic import ValidationError

from monai_ext.errors import UserError
from monai_ext.label_app.app import MODEL
from monai_ext.label_app.compat import in_thread
from monai_ext.label_app.fields import Fields, InferFields, LabelFields, TrainFields
from monai_ext.label_app.guard import Guard
from monai_ext.label_app.uploads import check_upload

SESSION_ID = r"^[0-9a-f-]{36}$"
Params = Annotated[str, Form()]


def _require(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise HTTPException(404, f"There is no {kind} {name!r}. Choose {' or '.join(known)}.")


def _refresh() -> None:
    app_instance().datastore().refresh()


def _check_infer(
    model: str,
    image: str = "",
    session_id: Annotated[str, Query(pattern=f"^$|{SESSION_ID}")] = "",
    output: Literal["image", "json", "all"] | None = None,
    params: Params = "{}",
    file: Annotated[UploadFile | None, File()] = None,
    label: Annotated[UploadFile | None, File()] = None,
) -> None:
    _require("model", model, [MODEL])
    InferFields.model_validate_json(params)
    if label:
        raise UserError("This model takes no label as input. Send the scan alone.")
    if PurePath(image).is_absolute():
        raise HTTPException(404, f"There is no scan {image!r}. Give its id, not a path.")
    if file:
        check_upload(file)
    elif not session_id:
        _check_scan(image)
    if session_id and not app_instance().sessions().get_session(session_id):
        raise HTTPException(404, "That session has expired. Send the scan again.")


def _check_sample(strategy: str, params: Annotated[dict | None, Body()] = None) -> None:
    _require("strategy", strategy, app_instance().info()["strategies"])
    Fields.model_validate(params or {})
    _refresh()


def _check_scan(image: str) -> None:
    app_instance().datastore().id_of(image)


def _check_new_scan(file: Annotated[UploadFile, File()], params: Params = "{}") -> None:
    Fields.model_validate_json(params)
    check_upload(file)


def _check_new_label(
    label: Annotated[UploadFile, File()], tag: Literal["", "final", "original"] = "final", params: Params = "{}"
) -> None:
    LabelFields.model_validate_json(params)
    check_upload(label)


def _check_new_session(files: Annotated[list[UploadFile], File()], uncompress: bool = False) -> None:
    if uncompress or len(files) > 1:
        raise UserError("A session takes one scan, not several or an archive.")
    check_upload(files[0])


def _check_session(session_id: Annotated[str, Path(pattern=SESSION_ID)]) -> None:
    """The id becomes the name of a folder."""


CHECKS: dict[str, Callable[..., None]] = {
    "GET /info/": _refresh,
    "POST /infer/{model}": _check_infer,
    "POST /activelearning/{strategy}": _check_sample,
    "GET /datastore/": _refresh,
    "PUT /datastore/": _check_new_scan,
    "PUT /datastore/image": _check_new_scan,
    "GET /datastore/image": _check_scan,
    "GET /datastore/image/info": _check_scan,
    "PUT /datastore/label": _check_new_label,
    "GET /datastore/label": _refresh,
    "GET /datastore/label/info": _refresh,
    "PUT /session/": _check_new_session,
    "GET /session/{session_id}": _check_session,
    "DELETE /session/{session_id}": _check_session,
}

training = APIRouter(prefix="/train")


@training.post("/")
@training.post("/{model}")
def start_training(fields: TrainFields | None = None, model: str = MODEL) -> dict[str, Any]:
    _require("model", model, [MODEL])
    return app_instance().train((fields or TrainFields()).model_dump() | {"model": model})


@training.get("/")
def training_status(check_if_running: bool = False, every: Annotated[bool, Query(alias="all")] = False) -> Any:
    trainer = app_instance().trainer
    if not trainer.rounds or (check_if_running and not trainer.running()):
        raise HTTPException(404, "No training is running.")
    return [past.as_task() for past in trainer.rounds] if every else trainer.rounds[-1].as_task()


@training.delete("/")
def stop_training() -> dict[str, Any] | None:
    return app_instance().trainer.stop()


def build_api(host_names: Collection[str] = ()) -> FastAPI:
    """The web app around the registered `FluidApp`."""
    api = FastAPI(title="SegCLR-OCT", openapi_url=None)
    for module in (info, infer, activelearning, datastore, session):
        for route in module.router.routes:
            [method] = route.methods
            if check := CHECKS.get(f"{method} {route.path}"):
                endpoint = in_thread(route.endpoint)
                api.add_api_route(route.path, endpoint, methods=[method], dependencies=[Depends(check)])
    api.include_router(training)
    api.add_exception_handler(UserError, _answer_user_error)
    api.add_exception_handler(ValidationError, _answer_bad_fields)
    api.add_exception_handler(RequestValidationError, _answer_bad_fields)
    api.add_middleware(Guard, names=host_names)
    return api


def _answer_user_error(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


def _answer_bad_fields(_: Request, error: Any) -> JSONResponse:
    problems = [f"{json.dumps((found['loc'] or ['params'])[-1])}: {found['msg']}." for found in error.errors()]
    return JSONResponse({"detail": " ".join(list(dict.fromkeys(problems))[:5])}, 422)
