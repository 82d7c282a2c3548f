"""The published prices and windows of known models, from the table that genai-prices ships."""

import re
import threading
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from toolrun.config.settings import Settings
from toolrun.core import urls
from toolrun.core.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Nobody serves these on a machine of their own, so behind any proxy they cost what their maker asks.
_ONLY_HOSTED = r"(?i)(?:[\w-]+/)*((?:gpt-\d|chatgpt|o\d|claude|gemini|grok).*)"


class CatalogEntry:
    """One model's entry. Loading the table takes a fifth of a second, so that is put off or done aside."""

    def __init__(self, settings: Settings) -> None:
        hosted = re.fullmatch(_ONLY_HOSTED, settings.model)
        by_host = [] if urls.is_loopback(settings.base_url) else [(settings.model, settings.base_url)]
        self._keys: list[tuple[str, str | None]] = [*by_host, *([(hosted[1], None)] if hosted else [])]
        self._loading = threading.Lock()
        self._requested = not self._keys

    def load_meanwhile(self) -> None:
        if not self._requested:
            self._requested = True
            with suppress(RuntimeError):  # no thread can be started
                threading.Thread(target=lambda: self.window, daemon=True).start()

    @cached_property
    def window(self) -> int | None:
        found = self._look_up(Usage(0, 0))
        return found.model.context_window if found else None

    def priced(self, usage: Usage) -> Usage:
        """The usage with a cost, if it has none and one can be worked out."""
        if usage.cost is not None or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        found = self._look_up(usage)
        return usage._replace(cost=float(found.total_price)) if found else usage

    def _look_up(self, usage: Usage) -> "PriceCalculation | None":
        for model, url in self._keys:
            with self._loading, suppress(LookupError, ValueError):
                import genai_prices

                counts = genai_prices.Usage(
                    input_tokens=usage.input_tokens,
                    output_tokens=usage.output_tokens,
                    cache_read_tokens=usage.cached_tokens,
                    cache_write_tokens=usage.cache_write_tokens,
                )
                return genai_prices.calc_price(counts, model, provider_api_url=url)
        return None
