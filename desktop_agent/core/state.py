"""A conversation's state: everything about it besides its messages."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from desktop_agent.core.messages import Usage
from desktop_agent.core.tasks import Task
from desktop_agent.core.variables import Variable

T = TypeVar("T")

# Where a conversation may be sent. It is "local only" once the person has refused the cloud.
Locality = Literal["", "local", "local only", "cloud"]


@dataclass(frozen=True, slots=True)
class QueuedMessage:
    """A message that is sent but has not had its turn."""

    text: str
    data: str = ""
    later: bool = False  # it waits for the end of the turn, and does not steer it


@dataclass(eq=False)
class Field(Generic[T]):
    """One field of the state, with the rules for where it goes. Every field is in the history."""

    default: T
    load: Callable[[Any], T] = lambda value: value  # from its JSON
    _: KW_ONLY
    key: str = ""  # its name in the history and in `StateChanged`, if that is another
    saved: bool = False  # /save writes it into a saved agent
    forked: bool = False  # a fork starts with it
    reset: bool = False  # /reset clears it
    inherited: bool = False  # a sub-agent gets it from its parent
    unsent: bool = False  # it is part of a message box, so another front end's is not taken on

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = self.key or name

    def __get__(self, state: "ConversationState", owner: type) -> T:
        value: T = state.values.get(self.key, self.default)
        return value

    def __set__(self, state: "ConversationState", value: T) -> None:
        if value != (before := state.values.get(self.key, self.default)):
            state.values[self.key] = value
            state.changed(self.key, before)


def _each(load: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    return lambda records: tuple(map(load, records))


class ConversationState:
    """The typed fields of a conversation. Assigning to one stores and announces it.

    Values are never changed in place: that would go unnoticed.
    """

    title = Field("", saved=True)
    pinned = Field(False)
    head = Field[str | None](None)  # the last message of the current branch
    revision = Field("")  # new whenever a front end starts or stops writing
    usage = Field(Usage(cost=0), lambda record: Usage(**record), saved=True)

    # The request that steps are recorded under: its id, which is that of its message, and its title
    request = Field[tuple[str, ...]]((), tuple, reset=True, inherited=True)
    goal_request = Field[tuple[str, ...]]((), tuple, reset=True)  # whose tasks are not all finished

    # Where it works
    folders = Field[tuple[str, ...]]((), tuple, forked=True, inherited=True)
    project = Field("", forked=True, inherited=True)  # the id of the one whose instructions hold
    working_folder = Field("", key="folder", forked=True, reset=True)  # of the next command
    variables = Field[tuple[Variable, ...]](  # that earlier commands left
        (), _each(lambda record: Variable(**record)), forked=True, reset=True, inherited=True
    )
    logs = Field[tuple[int, ...]]((), tuple)  # of its commands, which the model may read
    all_logs = Field[tuple[int, ...]]((), tuple)  # also its agents' and those cut off, to delete
    addresses = Field[tuple[str, ...]]((), tuple, reset=True, inherited=True)  # the person gave
    memory = Field[tuple[dict[str, Any], ...]]((), tuple, saved=True, forked=True, reset=True)

    # Who answers
    model = Field("", saved=True, forked=True)
    effort = Field("", forked=True)  # of reasoning; if empty, that of the settings
    agent = Field("", saved=True, forked=True)
    auto_choice = Field[tuple[str, ...]]((), tuple, key="chosen")  # the model, and why
    locality = Field[Locality]("", key="reach", forked=True)
    holds_local_history = Field(False, forked=True)  # passages of other, local conversations
    families = Field[tuple[str, ...]]((), tuple, forked=True, reset=True)  # of tools, as loaded
    data = Field[Mapping[str, Any]]({}, saved=True, reset=True)  # that tools keep, by family
    # News for the model, such as that a job has ended: when it happened, and its text
    events = Field[tuple[tuple[float, str], ...]]((), _each(tuple), reset=True)

    # Goals
    goal = Field("", saved=True, reset=True)
    tasks = Field[tuple[Task, ...]]((), _each(Task.restored), saved=True, reset=True)
    exchanges = Field[Mapping[str, str]]({}, reset=True)  # each agent's conversation, by its name

    # Of a sub-agent's conversation
    owner = Field("")  # the conversation of the person
    allowed_tools = Field[tuple[str, ...]]((), tuple, key="only")  # none means all
    failure = Field("")  # why it gave up

    # Of a scheduled run, which gets no standing permission, sign-in or search of history
    schedule = Field("", inherited=True)  # the id of its schedule; empty in any other conversation
    steps_taken = Field(0)  # of those that the schedule allows, kept for a run that goes on later
    cost_so_far = Field(0.0)  # the same for its cost cap, in dollars

    # The message box
    draft = Field("", unsent=True)
    draft_data = Field[Mapping[str, str]]({}, key="enclosed", unsent=True)  # by returned message
    images = Field[tuple[str, ...]]((), tuple, reset=True, unsent=True)
    queue = Field[tuple[QueuedMessage, ...]]((), _each(lambda r: QueuedMessage(**r)), unsent=True)

    def __init__(self, **fields: Any) -> None:
        self.values: dict[str, Any] = {}  # by key, of the fields that have been set
        self.changed: Callable[[str, Any], None] = lambda key, before: None
        self.update(fields)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "ConversationState":
        stored = ((name, field) for name, field in FIELDS.items() if record.get(field.key))
        return cls(**{name: field.load(record[field.key]) for name, field in stored})

    def select(self, rule: Callable[[Field[Any]], bool]) -> dict[str, Any]:
        """The values of the fields that a rule holds for, by name."""
        return {name: getattr(self, name) for name, field in FIELDS.items() if rule(field)}

    @staticmethod
    def defaults(rule: Callable[[Field[Any]], bool]) -> dict[str, Any]:
        return ConversationState().select(rule)

    def update(self, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            FIELDS[name].__set__(self, value)


FIELDS: dict[str, Field[Any]] = {
    name: field for name, field in vars(ConversationState).items() if isinstance(field, Field)
}
