"""A model at its endpoint."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from toolrun.config.settings import Settings
from toolrun.core.features import Feature
from toolrun.core.messages import Usage
from toolrun.model.adaptations import Adaptation
from toolrun.model.capacity import Capacity
from toolrun.model.catalog import CatalogEntry
from toolrun.model.first_features import features_of
from toolrun.model.history_view import HistoryView
from toolrun.model.omissions import Omissions
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.transport import Transport
from toolrun.model.wire import load_reader, load_wire
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.model.recording.recorder import Recorder
    from toolrun.model.recording.replay import Replay


class Model:
    """One model at one endpoint, with what has been learnt of it. Conversations on many threads share it."""

    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        key_hint: str = "",
        replay: "Replay | None" = None,
        recorder: "Recorder | None" = None,
        prices_of: Callable[[str], dict[str, float] | None] = lambda model: None,
    ) -> None:
        self.replay = replay  # what the transport answers from, if that is a recording
        self.recorder = recorder  # what it writes to, if anything
        self.settings, self.transport, self.key_hint = settings, transport, key_hint
        self.wire, self.reader = load_wire(settings.api), load_reader(settings.api)
        self.features = features_of(settings)
        self.published, self.capacity = CatalogEntry(settings), Capacity()
        self.truncation_reported = self.unparsed_reported = False
        self._prices_of = prices_of  # any model at this endpoint
        self._switched: set[Feature] = set()
        self._adapter: ToolAdapter | None = None
        self._omissions: WeakKeyDictionary[HistoryView, Omissions] = WeakKeyDictionary()
        self._variants: dict[Hashable, Model] = {}
        self._lock = threading.Lock()

    def adapter(self, toolbox: Toolbox, choice: str) -> ToolAdapter:
        adapter = self._adapter
        if not (
            adapter
            and adapter.toolbox is toolbox
            and (adapter.features, adapter.forced) == (self.features, choice)
        ):
            adapter = self._adapter = ToolAdapter(toolbox, self.wire, self.features, choice)
        return adapter

    def variant(self, changes: Mapping[str, Any]) -> "Model":
        """The model that these settings give at the same endpoint."""
        settings = self.settings._replace(**changes)
        if settings == self.settings:
            return self
        with self._lock:
            if (key := tuple(sorted(changes.items()))) not in self._variants:
                if settings.model != self.settings.model:
                    settings = settings._replace(prices=self._prices_of(settings.model))
                self._variants[key] = Model(
                    settings, self.transport, self.key_hint, self.replay, self.recorder, self._prices_of
                )
            return self._variants[key]

    def priced(self, usage: Usage) -> Usage:
        """With its cost: by the profile's prices, else as the server has it, else by the published ones."""
        return self.published.priced(self.settings.priced(usage))

    def omissions(self, history: HistoryView) -> Omissions:
        with self._lock:
            return self._omissions.setdefault(history, Omissions())

    def may_switch(self, adaptation: Adaptation) -> bool:
        is_on = adaptation.feature in self.features
        return adaptation.feature not in self._switched and (is_on or adaptation.reversible)

    def switch(self, feature: Feature) -> bool:
        """False if another thread was first."""
        with self._lock:
            if feature in self._switched:
                return False
            self._switched.add(feature)
            self.features ^= {feature}
            return True

    def switch_back(self, features: Iterable[Feature]) -> None:
        """A change that did not help must not outlast the request that it was made for."""
        with self._lock:
            useless = self._switched.intersection(features)
            self._switched -= useless
            self.features ^= useless
