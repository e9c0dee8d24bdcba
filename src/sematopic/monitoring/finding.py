"""The result of one significant test, before it is given an id."""

from dataclasses import dataclass

from sematopic.monitoring.windows import Window
from sematopic.utils.array_types import BoolArray


@dataclass(frozen=True, eq=False)
class Finding:
    """A set of documents that is unexpectedly frequent or rare in a window."""

    kind: str  # emerging, surge or drop
    scope: BoolArray  # (n_documents,) the documents of the subject, recent and past
    window: Window
    expected: float  # recent documents, given the baseline
    p_value: float  # corrected for the number of tests
    topic: int  # index
    subtopic: int = -1  # index; -1 for the whole topic
    column: str | None = None
    value: str | None = None
    resembles_past: bool = False  # An emerging subject that a surge of its topic would account for.

    @property
    def members(self) -> BoolArray:
        """Mask of the subject's documents in the window."""
        return self.scope & self.window.recent
