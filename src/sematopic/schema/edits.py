"""Users' edits to topics and subtopics, stored in a YAML file that applies to every later revision."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, StringConstraints

from sematopic.config.base import SettingsSection
from sematopic.errors import SettingsError

Level = Literal["topic", "subtopic"]
LEVELS: tuple[Level, ...] = ("topic", "subtopic")


class LevelEdits(SettingsSection):
    """The edits to the groups of one level, by permanent id."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    rename: dict[int, Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = {}
    """A group's new name."""
    merge: tuple[Annotated[tuple[int, ...], Field(min_length=2)], ...] = ()
    """Lists of groups to merge. The first keeps its id."""
    split: dict[int, Annotated[int, Field(ge=2, le=100)]] = {}
    """The total number of parts to split a group into. The largest keeps its id."""
    hide: tuple[int, ...] = ()
    """Groups left out of reports and exports. Their documents keep them."""

    @property
    def restructured_ids(self) -> list[int]:
        """The ids that a merge or split leaves in place."""
        return [*(group[0] for group in self.merge), *self.split]

    @property
    def referenced_ids(self) -> set[int]:
        """Every id that an edit refers to."""
        return {*self.rename, *self.split, *self.hide, *(member for group in self.merge for member in group)}


class Edits(LevelEdits):
    """All edits to a model. The inherited fields edit topics."""

    move: dict[str, int] = {}
    """A document's id, and the topic to assign it to."""
    subtopics: LevelEdits = LevelEdits()
    """The edits to subtopics."""

    @classmethod
    def create(cls, level: str = "topic", *, move: Mapping[Any, int] | None = None, **edits: Any) -> Self:
        """Validate `edits` (`rename`, `merge`, `split`, `hide`; None for no edit) to one `level`."""
        if level not in LEVELS:
            raise SettingsError(f"Cannot edit the level {level!r}. Use 'topic' or 'subtopic'.")
        if move and level != "topic":
            raise SettingsError("A document can be moved only to a topic. Use move with level='topic'.")
        values = {name: value for name, value in edits.items() if value is not None}
        moves = {str(document_id): topic for document_id, topic in (move or {}).items()}
        return cls.parse({**values, "move": moves} if level == "topic" else {"subtopics": values})

    @property
    def changes_structure(self) -> bool:
        """Whether any level has a merge or split, which takes a fit to apply."""
        return any(self.get_level(level).restructured_ids for level in LEVELS)

    def get_level(self, level: Level) -> LevelEdits:
        """Return the edits to topics or to subtopics."""
        return self if level == "topic" else self.subtopics

    def __add__(self, later: Edits) -> Edits:
        return Edits.parse(
            {
                **_combine_edits(self, later),
                "move": self.move | later.move,
                "subtopics": _combine_edits(self.subtopics, later.subtopics),
            }
        )

    def validate_topic_ids(
        self, topic_ids: Collection[int], subtopic_parents: Mapping[int, int] | None = None
    ) -> None:
        """Raise `SettingsError` for an unknown id, or for a merge of subtopics of different topics.

        `subtopic_parents` maps each subtopic's id to its topic's id.
        """
        parents = subtopic_parents or {}
        for level, unknown_ids in (
            ("topic", {*self.referenced_ids, *self.move.values()} - set(topic_ids)),
            ("subtopic", self.subtopics.referenced_ids - set(parents)),
        ):
            if unknown_ids:
                raise SettingsError(
                    f"There is no {level} {min(unknown_ids)}. Use an id from the table of {level}s."
                )
        for group in self.subtopics.merge:
            if len(topics := sorted({parents[subtopic] for subtopic in group})) > 1:
                raise SettingsError(
                    f"Cannot merge subtopics {_format_ids(group)}, which are in topics "
                    f"{_format_ids(topics)}. Merge those topics first."
                )

    def describe_inactive_edits(
        self, applied: Edits, topic_ids: Collection[int], subtopic_ids: Collection[int] = ()
    ) -> tuple[str, ...]:
        """Return a message for each edit that is missing from `applied` or refers to no current group."""
        topic_edits = [
            *_list_inactive_edits(self, applied, topic_ids, ""),
            *(f"move to {topic}" for topic in sorted(set(self.move.values()) - set(topic_ids))),
        ]
        subtopic_edits = _list_inactive_edits(self.subtopics, applied.subtopics, subtopic_ids, "subtopic ")
        return tuple(
            f"The edit “{edit}” no longer applies: a {level} that it names is gone or too small. "
            f"Remove the edit, or point it at a current {level}."
            for level, edits in zip(LEVELS, (topic_edits, subtopic_edits), strict=True)
            for edit in edits
        )

    @classmethod
    def read_yaml(cls, path: Path) -> Self:
        """Read and validate an edits file. An empty file holds no edits."""
        try:
            return cls.parse(yaml.safe_load(path.read_bytes()) or {})
        except (yaml.YAMLError, SettingsError) as error:
            raise SettingsError(f"Cannot use the edits in {path}. Correct or remove this: {error}") from None


def _combine_edits(earlier: LevelEdits, later: LevelEdits) -> dict[str, Any]:
    """Return the fields of both. Splitting the remainder of m parts into n parts makes m + n - 1."""
    splits = {group_id: earlier.split.get(group_id, 1) + count - 1 for group_id, count in later.split.items()}
    return {
        "rename": earlier.rename | later.rename,
        "merge": tuple(dict.fromkeys(earlier.merge + later.merge)),
        "split": earlier.split | splits,
        "hide": tuple(dict.fromkeys(earlier.hide + later.hide)),
    }


def _list_inactive_edits(
    edits: LevelEdits, applied: LevelEdits, current_ids: Collection[int], prefix: str
) -> list[str]:
    return [
        *(
            f"rename {prefix}{group_id} to {name!r}"
            for group_id, name in edits.rename.items()
            if group_id not in current_ids
        ),
        *(
            f"merge {prefix}{_format_ids(group)}"
            for group in edits.merge
            if group not in applied.merge or group[0] not in current_ids
        ),
        *(
            f"split {prefix}{group_id}"
            for group_id, count in edits.split.items()
            if applied.split.get(group_id) != count or group_id not in current_ids
        ),
        *(f"hide {prefix}{group_id}" for group_id in edits.hide if group_id not in current_ids),
    ]


def _format_ids(ids: Collection[int]) -> str:
    return ", ".join(map(str, ids))
