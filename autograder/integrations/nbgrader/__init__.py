"""Hooks into nbgrader's commands, exchange and formgrader. `plugin.plug_in` installs them."""
