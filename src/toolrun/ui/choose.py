"""Choosing among the quiet, the plain and the live view."""

from toolrun.ui.terminal import can_redraw
from toolrun.ui.view import View


def open_view(*, quiet: bool, show_answer: bool) -> View:
    """The view that suits stderr. `show_answer` lets a live view keep the final answer on screen."""
    if quiet:
        return View()
    if can_redraw():
        from toolrun.ui.live import LiveView

        return LiveView(show_answer=show_answer)
    from toolrun.ui.plain import PlainView

    return PlainView()
