"""A stage for pyspark.ml pipelines."""

from __future__ import annotations

from pyspark.ml import Transformer
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol, HasOutputCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from cosalign.api.model import Model
from cosalign.errors import InputError
from cosalign.spark.encoding import encode


def _param(name: str, meaning: str) -> Param[str]:
    return Param(Params._dummy(), name, meaning, TypeConverters.toString)


class SentenceEncoder(
    Transformer, HasInputCol, HasOutputCol, DefaultParamsReadable["SentenceEncoder"], DefaultParamsWritable
):
    """Adds a column of vectors. A saved pipeline keeps the model's path and signature, not a copy of it."""

    model = _param("model", "the path or URI of a cosalign model")
    signature = _param("signature", "the signature that the model must have")
    lang = _param("lang", "the language of the text")
    langCol = _param("langCol", "the column that names each row's language")

    def __init__(
        self,
        *,
        model: Model | str | None = None,
        inputCol: str | None = None,
        outputCol: str | None = None,
        lang: str | None = None,
        langCol: str | None = None,
    ) -> None:
        super().__init__()
        given = {"inputCol": inputCol, "outputCol": outputCol, "lang": lang, "langCol": langCol}
        if model is not None:
            loaded = model if isinstance(model, Model) else Model.load(model)
            if loaded._path is None:
                raise InputError("a pipeline refers to its model by path: call model.save(path) first")
            given |= {"model": loaded._path, "signature": loaded.signature}
        self._set(**{name: value for name, value in given.items() if value is not None})

    def _given(self, name: str) -> str | None:
        return self.getOrDefault(name) if self.isSet(name) else None

    def _transform(self, dataset: DataFrame) -> DataFrame:
        path = self._given("model")
        column = self._given("inputCol")
        if not path or not column:
            raise InputError("SentenceEncoder needs model and inputCol")
        model = Model.load(path, verify=True)
        if self._given("signature") not in (None, model.signature):
            raise InputError(f"{path}: holds another model than the one this pipeline was made with")
        lang_column = self._given("langCol")
        return encode(
            dataset, model, column, self._given("lang"), lang_column=lang_column, output=self._given("outputCol")
        )


# Saved pipelines record the class by this name, which is the public one.
SentenceEncoder.__module__ = "cosalign.spark"
