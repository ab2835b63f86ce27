"""Consoles whose output a test can read."""

import io
import re

from bisector.views.terminal import make_console


class Screen(io.StringIO):
    def __init__(self, is_terminal=False):
        super().__init__()
        self._is_terminal = is_terminal
        self.console = make_console(self)
        self.console.size = (80, 24)

    def isatty(self):
        return self._is_terminal

    @property
    def text(self):
        """Without colour and cursor codes."""
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.getvalue())
