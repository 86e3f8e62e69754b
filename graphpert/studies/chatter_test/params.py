"""The parameters of a `chatter-test` job."""

import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, field_validator, model_validator

from graphpert.chatter.logs import DEFAULT_HISTORY, DEFAULT_THRESHOLD, MAX_HISTORY, ScanSettings, read_moment
from graphpert.chatter.windows import Width
from graphpert.engine.params import Params
from graphpert.studies.graphs import GraphModel, GraphSource
from graphpert.studies.inputs import EventsFile

_FOR_LOGS = ("origin", "until", "since", "history", "threshold", "weights")
_FOR_GRAPHS = ("null", "n", "alpha")


def _file_or_model(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, GraphModel) or (isinstance(value, dict) and "model" in value):
        return TypeAdapter(GraphSource).validate_python(value)
    return EventsFile.model_validate(value, context=info.context)


class ChatterTestParams(Params):
    reduce_only = frozenset({"alpha", "since"})

    events: Annotated[EventsFile | GraphSource, BeforeValidator(_file_or_model)] = Field(
        description="A coloured graph or a log: a path, or a table with `path` and reading options such as "
        "`color` and `time`. Or a random model, whose first draw is tested"
    )
    null: tuple[float, ...] | None = Field(
        None,
        description="One graph: the Dirichlet parameters of a known null, for no edge and then each colour in "
        "sorted order. By default the null keeps degrees, and a fitted one is shown beside it",
    )
    n: int | None = Field(None, ge=2, description="One graph: the number of vertices, if some have no row")
    alpha: float = Field(
        0.05, gt=0, lt=1, description="One graph: the level at which the answer reports chatter"
    )
    window: str | None = Field(None, description="A log: the length of a window, such as 12h, 7d or 1mo")
    origin: str | None = Field(
        None,
        description="A log: when the first window starts; earlier rows are dropped. By default weeks start "
        "on Mondays, days at midnight UTC and months on the 1st",
    )
    until: str | None = Field(
        None,
        description="A log: the date up to which it is whole, so that a window ending then is complete; "
        "later rows are dropped",
    )
    since: str | None = Field(
        None,
        description="A log: report only new alarms, of the windows that were unfinished before this date",
    )
    history: int = Field(
        DEFAULT_HISTORY,
        ge=2,
        le=MAX_HISTORY,
        description="A log: the number of previous windows to compare with",
    )
    threshold: float = Field(
        DEFAULT_THRESHOLD, gt=0, description="A log: the score above which an alarm is raised"
    )
    directed: bool = Field(False, description="A log: whether a row is an arc from its source to its target")
    weights: dict[str, float] | None = Field(
        None,
        description="A log: a weight for each colour in the scan of all arcs together; others then weigh 0. "
        "By default all count alike",
    )

    @field_validator("origin", "until", "since", mode="before")
    @classmethod
    def _date_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, datetime.date | int) else value

    @field_validator("window")
    @classmethod
    def _one_spelling(cls, value: str | None) -> str | None:
        return None if value is None else str(Width.parse(value))

    @model_validator(mode="after")
    def _check(self) -> "ChatterTestParams":
        timed = isinstance(self.events, EventsFile) and self.events.options()["time"] is not None
        if timed and self.window is None:
            raise ValueError("a log with times needs `window`, the length of a window, such as --window 7d")
        if self.window is not None and not timed:
            raise ValueError(
                "`window` needs the column of times: --time COL, or `time` in the table `events`"
            )
        defaults = type(self).model_fields
        for name in _FOR_GRAPHS if timed else _FOR_LOGS:
            if getattr(self, name) != defaults[name].default:
                other = (
                    "one graph, without a time column" if timed else "a log, with a time column and a window"
                )
                raise ValueError(f"`{name}` applies only to {other}")
        if timed:
            self.settings()
            self.moment("since")
        return self

    def moment(self, name: str) -> int | None:
        assert isinstance(self.events, EventsFile)
        return read_moment(name, getattr(self, name), self.events.options()["timezone"])

    def settings(self) -> ScanSettings:
        width, origin, until = Width.parse(str(self.window)), self.moment("origin"), self.moment("until")
        return ScanSettings(width, origin, until, self.history, self.threshold, self.directed, self.weights)
