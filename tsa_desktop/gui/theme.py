"""Light and dark colour themes, and icons."""

from dataclasses import asdict, dataclass
from string import Template

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from tsa_desktop.domain.release import get_resource_directory

COLOUR_SCHEMES = ("system", "light", "dark")
# Legible on both backgrounds, so icons need not be recreated when the scheme changes.
_ICON_GREY = "#7f8999"


@dataclass(frozen=True)
class ThemeColours:
    """A theme's hex colours. The field names are the placeholders of resources/window.qss."""

    window: str
    sidebar: str
    surface: str
    hover: str
    selected: str
    border: str
    outline: str
    text: str
    muted: str
    disabled: str
    accent: str
    pressed: str
    link: str
    success: str
    error: str


_LIGHT_COLOURS = ThemeColours(
    window="#f6f7f9",
    sidebar="#eef0f4",
    surface="#ffffff",
    hover="#e8ebf0",
    selected="#dfe8fb",
    border="#e1e4ea",
    outline="#c9ced8",
    text="#1b2230",
    muted="#5a6475",
    disabled="#98a1b0",
    accent="#2457c5",
    pressed="#1c47a3",
    link="#1f4db3",
    success="#1a7a48",
    error="#b3261e",
)
_DARK_COLOURS = ThemeColours(
    window="#17191e",
    sidebar="#121418",
    surface="#20232a",
    hover="#2b2f38",
    selected="#24334f",
    border="#30343e",
    outline="#444a57",
    text="#e7eaf0",
    muted="#a0a9b8",
    disabled="#6c7585",
    accent="#3a6fdf",
    pressed="#4f80e8",
    link="#93b4f8",
    success="#5fc98f",
    error="#f2918a",
)
_active_theme = {"scheme": "system", "colours": "light"}


def get_colours() -> ThemeColours:
    """Return the active theme's colours. Custom widgets call this on every paint."""
    return _DARK_COLOURS if _active_theme["colours"] == "dark" else _LIGHT_COLOURS


def get_icon(name: str, colour: str = _ICON_GREY) -> QIcon:
    """Return the Material Design icon `name`, given without the "mdi6." prefix."""
    icon: QIcon = qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=(_ICON_GREY, 110))
    return icon


def apply_theme(scheme: str | None = None) -> None:
    """Apply `scheme`, one of `COLOUR_SCHEMES`, to the application.

    With None, reapply the current scheme, which is needed after the system's scheme changes.
    """
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    style_hints = QGuiApplication.styleHints()
    if scheme is not None:
        _active_theme["scheme"] = scheme
        # The title bar and native dialogs follow this.
        style_hints.setColorScheme(getattr(Qt.ColorScheme, scheme.title(), Qt.ColorScheme.Unknown))
    system_scheme = "dark" if style_hints.colorScheme() == Qt.ColorScheme.Dark else "light"
    _active_theme["colours"] = (
        system_scheme if _active_theme["scheme"] == "system" else _active_theme["scheme"]
    )
    template = Template(
        (get_resource_directory("resources") / "window.qss").read_text(encoding="utf-8")
    )
    icon_directory = (get_resource_directory("resources") / "icons").as_posix()
    style_sheet = template.safe_substitute(asdict(get_colours()), icons=icon_directory)
    if style_sheet != app.styleSheet():
        if not app.styleSheet():
            app.setStyle("Fusion")
        app.setPalette(_build_palette(get_colours()))
        app.setStyleSheet(style_sheet)


def _build_palette(colours: ThemeColours) -> QPalette:
    palette = QPalette(QColor(colours.surface), QColor(colours.window))
    colour_role = QPalette.ColorRole
    for roles, colour in (
        (
            (
                colour_role.WindowText,
                colour_role.Text,
                colour_role.ButtonText,
                colour_role.ToolTipText,
            ),
            colours.text,
        ),
        ((colour_role.Base, colour_role.Button, colour_role.ToolTipBase), colours.surface),
        ((colour_role.AlternateBase,), colours.window),
        ((colour_role.Highlight, colour_role.Accent), colours.accent),
        ((colour_role.HighlightedText,), "#ffffff"),
        ((colour_role.PlaceholderText,), colours.disabled),
        ((colour_role.Link,), colours.link),
    ):
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in (colour_role.WindowText, colour_role.Text, colour_role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(colours.disabled))
    return palette
