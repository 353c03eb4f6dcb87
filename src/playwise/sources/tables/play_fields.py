"""The fields of a play log, and the ways in which people spell them and their values."""

from collections.abc import Mapping

from playwise.core.events import EVENT_FIELDS, TYPES, Outcome
from playwise.sources.parse.cells import FALSE, TRUE
from playwise.sources.tables.fields import Field


def _spelled(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_OUTCOME_WORDS = {
    "complete": (
        *TRUE,
        *_spelled("1 t y w completed win won victory success succeeded successful pass passed solved"),
        *_spelled("clear cleared done finish finished ok correct accepted"),
    ),
    "fail": (
        *FALSE,
        *_spelled("0 f n l failed failure loss lose lost defeat defeated died death dead unsolved"),
        *_spelled("unsuccessful incorrect wrong timeout timed_out"),
    ),
    "abandon": _spelled(
        "abandoned quit gave_up give_up given_up left exit exited abort aborted cancel canceled cancelled "
        "skip skipped dropped forfeit forfeited"
    ),
}
_QUEST_NOUNS = _spelled("quest content mission task problem puzzle challenge")

QUEST_ID = Field(
    "quest_id",
    "id",
    (*_QUEST_NOUNS, *(f"{noun}_id" for noun in _QUEST_NOUNS)),
    weak_spellings=(
        *_spelled("level_id stage_id item_id job_id exercise_id"),
        *(f"{noun}_name" for noun in (*_QUEST_NOUNS, "level", "stage", "job")),
        *_spelled("level stage item job exercise"),
    ),
)
PLAYER_ID = Field(
    "player_id",
    "id",
    _spelled("player user user_id uid account_id student_id learner_id gamer_id"),
    required=True,
    weak_spellings=_spelled(
        "user_pseudo_id user_handle handle username player_name gamertag account student learner "
        "member_id character_id distinct_id device_id"
    ),
)
TIME = Field(
    "time",
    "time",
    _spelled("timestamp datetime ts event_time event_timestamp played_at occurred_at time_utc timestamp_utc"),
    weak_spellings=_spelled(
        "timestamp_ms timestamp_us time_ms epoch unix_time client_ts created_at logged_at started_at "
        "start_time start ended_at end_time end completed_at finished_at date event_date dt when"
    ),
    remedy="Write it like 2025-04-03 14:30:00, name another column with --map time=COLUMN",
    by_content=True,
)
RECEIVED_AT = Field(
    "received_at",
    "time",
    weak_spellings=_spelled(
        "received_at arrived_at arrival_time arrival_ts received_time received_ts server_time server_ts "
        "server_timestamp server_received_time server_upload_time collector_tstamp ingested_at"
    ),
    beside=("time",),
    remedy="Write it like 2025-04-03 14:30:00, leave the column out with --map received_at=",
)
EXPERIMENT_ID = Field("experiment_id", "text", weak_spellings=("experiment",))
ARM = Field(
    "arm", "id", weak_spellings=_spelled("variant ab_variant ab_group test_group bucket"), any_case=True
)
REVENUE = Field(
    "revenue",
    "number",
    weak_spellings=("revenue", "revenue_usd"),
    remedy="Write a number, or say that the log has no revenue with --map revenue=",
)
# Without revenue beside it, it is more likely the game's own gold.
CURRENCY = Field("currency", "text", weak_spellings=("currency", "currency_code"), beside=("revenue",))
_TYPE_WORDS = {kind: kind for kind in TYPES} | {"started": "start", "end": "attempt"}
# A query that flattens Google's export keeps its names, and a start must not pass for an attempt.
_TYPE_WORDS |= {"level_start": "start", "level_end": "attempt"}


def _count_field(name: str, nouns: str, beside: tuple[str, ...]) -> Field:
    """A count is spelled as one of its plural `nouns`, or as any of them with a word such as `num`."""
    forms = _spelled(
        "num_{} n_{} nb_{} no_of_{} number_of_{} total_{} count_{} cnt_{} times_{} {}_count {}_cnt"
    )
    plurals = [
        noun for noun in nouns.split() if noun.endswith("s") and noun not in ("success", "pass", "loss")
    ]
    spelled = [form.format(noun) for noun in nouns.split() for form in forms]
    # `num_attempt` may be an attempt's number, and `num_success` cannot.
    spelled = [each for each in spelled if each not in ("num_attempt", "n_attempt")]
    return Field(name, "number", (*plurals, *spelled), unless="outcome", beside=beside)


COUNT_FIELDS = (
    _count_field(
        "attempts", "attempts attempt tries try plays play starts played", ("successes", "failures")
    ),
    _count_field(
        "successes",
        "successes success wins win won completions completion completes complete completed clears clear "
        "cleared passes pass passed solves solved victories",
        ("attempts", "failures"),
    ),
    _count_field(
        "failures", "failures failure fails fail failed losses loss lost defeats", ("attempts", "successes")
    ),
)
"""Any two give the third."""


def play_fields(outcomes: Mapping[str, Outcome]) -> list[Field]:
    """Every field of `Event`, and then those that only a file can have."""
    words = {word: outcome for outcome, known in _OUTCOME_WORDS.items() for word in (outcome, *known)}
    with_spellings = [
        PLAYER_ID,
        QUEST_ID,
        TIME,
        Field(
            "outcome",
            "choice",
            ("result",),
            weak_spellings=_spelled(
                "success is_success succeeded solved is_solved completed is_completed complete is_complete "
                "win won is_win passed cleared correct status"
            ),
            choices={**words, **outcomes},
            remedy="Say what it means with --set outcomes.{word}=fail",
        ),
        Field(
            "player_level", "number", _spelled("user_level character_level"), weak_spellings=("level", "lvl")
        ),
        Field("type", "choice", weak_spellings=("type", "event_type", "event_name"), choices=_TYPE_WORDS),
        # Read as text, where NULL means none: as an id it would make all such rows repeats of one event.
        Field("event_id", "text", ("event_uuid",)),
        EXPERIMENT_ID,
        ARM,
        REVENUE,
        CURRENCY,
    ]
    by_name = {field.name: field for field in with_spellings}
    return [
        *(
            by_name.get(each.name)
            or Field(each.name, each.kind, choices={word: word for word in each.choices})
            for each in EVENT_FIELDS
        ),
        RECEIVED_AT,
        Field("abandoned", "flag", weak_spellings=_spelled("abandoned is_abandoned given_up gave_up quit")),
        *COUNT_FIELDS,
    ]
