"""The JSON bodies of requests."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError
from starlette.requests import Request

from moportfolio.core.errors import InputError
from moportfolio.web.document import Name, WhatIf, WorkspaceDocument
from moportfolio.web.service import ExportFormat

MAX_TIME_LIMIT_SECONDS = 3600


class DocumentBody(BaseModel):
    document: WorkspaceDocument
    revision: int  # that `document` was derived from


class NameBody(BaseModel):
    name: Name


class SaveBody(NameBody):
    what_if: WhatIf


class ChannelBody(BaseModel):
    channel: str


class JobBody(ChannelBody):
    sequence: int


class SolveBody(JobBody):
    what_if: WhatIf
    time_limit: Annotated[float, Field(gt=0, le=MAX_TIME_LIMIT_SECONDS)] | None = None


class ExplainBody(JobBody):
    what_if: WhatIf
    project: str


class RankBody(JobBody):
    result_channel: str
    by: str | None = None


class SelectionBody(BaseModel):
    what_if: WhatIf
    bits: Annotated[str, StringConstraints(pattern="^([0-9a-f]{2})*$")]


class ExportBody(ChannelBody):
    what_if: WhatIf
    format: ExportFormat
    portfolio: int | str | None = None  # a number, or a mark such as "Better"
    thresholds: dict[str, float] = {}


async def parse_body[Body: BaseModel](request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"])) or "request"
        raise InputError(f"{location}: {first['msg']}.") from None
