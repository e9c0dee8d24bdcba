"""The registered model's code. MLflow copies this file and executes it on load, so nothing is pickled."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import sematopic
from sematopic.errors import InputError


class TopicModel(PythonModel):
    # Without this, MLflow derives a signature from the type hints and accepts only one form of input.
    _skip_type_hint_validation = True

    def load_context(self, context: PythonModelContext) -> None:
        self.model = sematopic.SemaTopic.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        """Return `SemaTopic.assign` of a list of texts, or of a table's `text` column or only column.

        A model that was fitted on the corpus's own vectors takes them in an `embedding` column.
        """
        table = pd.DataFrame([model_input] if isinstance(model_input, str) else model_input)
        embeddings = list(table["embedding"]) if "embedding" in table else None
        if "text" not in table and table.shape[1] != 1:
            raise InputError(f"The input has the columns {list(table.columns)}. Name the text column `text`.")
        texts = table["text"] if "text" in table else table.iloc[:, 0]
        return self.model.assign(texts, embeddings=embeddings)


set_model(TopicModel())
