"""Language models behind one interface, which is in `base.py`. Start there.

`local.py` runs a model in this process, with `loading`, `template`, `decoding`, `grammar` and `tuning`. `server.py`
asks one on a server, with `chat_api` and `replies`.
"""

from pkgutil import resolve_name

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.settings import Settings


def open_language_model(settings: Settings) -> LanguageModel:
    """A wrong setting raises InputError here. Weights are only loaded when the model is first asked something."""
    # The classes are imported late, so that torch and the server's client are only loaded where they are needed.
    if settings.llm_url:
        with needs_extra("server"):
            return resolve_name("dragon_baseline.llm.server:ServerModel")(settings)
    if not settings.llm:
        raise InputError("Prompting needs a language model. Name one with --llm, or a server with --llm-url.")
    return resolve_name("dragon_baseline.llm.local:LocalModel")(settings)
