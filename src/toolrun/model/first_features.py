"""The features that an endpoint is trusted with until it refuses one."""

from toolrun.config.settings import Settings
from toolrun.core.features import Feature, Features
from toolrun.model.wire import load_wire

# The features that every wire starts with, beside its own optional fields.
_COMMON_FIELDS = frozenset(
    {
        Feature.OUTPUT_SCHEMA,
        Feature.PARALLEL_SWITCH,
        Feature.TOOL_CHOICE,
        Feature.STRICT_FLAG,
        Feature.ALL_KEYWORDS,
        Feature.REASONING,
        Feature.SERVER_IDS,
        Feature.RESULT_FILES,
    }
)


def features_of(settings: Settings) -> Features:
    wire, vendor = load_wire(settings.api), settings.vendor
    features = (settings.native & wire.native).union(
        _COMMON_FIELDS, wire.optional_fields, vendor.optional_fields if vendor else ()
    )
    features |= {Feature.TEXT_CALLS} if settings.tool_calls == "text" else set()
    # Each type of `thinking` takes other fields, so the user's own is not added to.
    return features - {Feature.VISIBLE_THINKING} if "thinking" in settings.extra_body else features
