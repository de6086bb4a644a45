"""A form for one method's settings, generated from its settings dataclass."""

from collections.abc import Mapping
from dataclasses import Field, fields
from math import ceil, floor, log10
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QWidget

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.methods import METHODS
from tsa_desktop.domain.neural_settings import (
    FEATURE_GROUP_TITLES,
    format_feature_groups,
    parse_feature_groups,
)
from tsa_desktop.domain.settings import SettingValue, is_setting_applicable
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.gui.pages.cleaning_editor import CleaningEditor
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_menu_button,
    create_spin_box,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, create_path_edit
from tsa_desktop.gui.widgets.layout import STRETCH, create_form, create_row
from tsa_desktop.gui.workspace import Workspace

_VECTOR_NAME_FILTER = "Word vectors (*.txt *.vec *.bin *.gz);;All files (*)"
_MAX_INLINE_SETTINGS = 8
_PRIMARY_SETTINGS = ("balancing", "minutes", "groups", "classifier", "search")
_SETTING_TITLES = {
    "minutes": "Maximum minutes",
    "epochs": "Maximum epochs",
    "length": "Maximum words",
    "shortest": "Minimum words",
    "hidden": "Hidden units",
    "terms": "Lexicon terms",
    "weighting": "Term weighting",
    "medical": "Medical terms",
}


class _TrimmedDoubleSpinBox(QDoubleSpinBox):
    """A spin box that shows no trailing zeros."""

    def textFromValue(self, value: float) -> str:
        return super().textFromValue(value).rstrip("0").removesuffix(self.locale().decimalPoint())


class CleaningField(QWidget):
    """A button that opens the text cleaning editor.

    `value` and `setValue` follow Qt's spin boxes, so that `SettingsForm` can treat them alike.
    """

    def __init__(self, workspace: Workspace, default: Cleaning) -> None:
        super().__init__()
        self._workspace = workspace
        self._default = default
        self.edit_button = create_button("", self._open_editor)
        self.setLayout(create_row(self.edit_button, STRETCH))
        self.setValue(default)

    def value(self) -> Cleaning:
        """Return the cleaning settings."""
        return self._value

    def setValue(self, cleaning: Cleaning) -> None:
        """Set the cleaning settings, and show whether they differ from the method's default."""
        self._value = cleaning
        self.edit_button.setText("Default…" if cleaning == self._default else "Changed…")

    def _open_editor(self) -> None:
        editor = CleaningEditor(self._workspace)
        editor.set_value(self._value)
        dialog = Dialog(self.window(), "How tweets are cleaned for this method", editor)
        dialog.setMinimumWidth(self.fontMetrics().averageCharWidth() * 150)
        dialog.accepted.connect(lambda: self.setValue(editor.value()))
        dialog.open()


class FeatureGroupsField(QWidget):
    """A menu with a checkable item for each elm-lstm feature group. At least one stays checked.

    `value` and `setValue` follow Qt's spin boxes, so that `SettingsForm` can treat them alike.
    """

    def __init__(self, default: str) -> None:
        super().__init__()
        menu_entries = (
            (f"X{group}  {title}", self._update_menu)
            for group, title in FEATURE_GROUP_TITLES.items()
        )
        self.menu_button = create_menu_button("", menu_entries)
        self.group_actions = dict(
            zip(FEATURE_GROUP_TITLES, self.menu_button.menu().actions(), strict=True)
        )
        for action in self.group_actions.values():
            action.setCheckable(True)
        self.setLayout(create_row(self.menu_button, STRETCH))
        self.setValue(default)

    def value(self) -> str:
        """Return the checked groups in the string format of the `groups` setting."""
        return format_feature_groups(
            [group for group, action in self.group_actions.items() if action.isChecked()]
        )

    def setValue(self, groups_text: str) -> None:
        """Check exactly the groups in `groups_text`."""
        for group, action in self.group_actions.items():
            action.setChecked(group in parse_feature_groups(groups_text))
        self._update_menu()

    def _update_menu(self) -> None:
        checked_groups = parse_feature_groups(self.value())
        self.menu_button.setText(
            "All nine"
            if checked_groups == list(FEATURE_GROUP_TITLES)
            else ", ".join(f"X{group}" for group in checked_groups)
        )
        for group, action in self.group_actions.items():
            action.setEnabled(checked_groups != [group])


class SettingsForm(QWidget):
    """Edits the settings of `method`, showing only those that apply to the selected features.

    If there are more than `_MAX_INLINE_SETTINGS`, the secondary ones open in a separate dialog.
    """

    def __init__(self, workspace: Workspace, method: str) -> None:
        super().__init__()
        self._setting_fields = fields(METHODS[method].settings_class)
        self.editors = {
            setting.name: _create_editor(workspace, setting) for setting in self._setting_fields
        }
        has_many_settings = len(self.editors) > _MAX_INLINE_SETTINGS
        secondary_names = [
            name for name in self.editors if has_many_settings and name not in _PRIMARY_SETTINGS
        ]
        half_count = ceil(len(secondary_names) / 2)
        name_groups = (
            [name for name in self.editors if name not in secondary_names],
            secondary_names[:half_count],
            secondary_names[half_count:],
        )
        layouts = [
            create_form(*((_get_setting_title(name), self.editors[name]) for name in names))
            for names in name_groups
        ]
        self._layouts_by_setting = {
            name: layout
            for names, layout in zip(name_groups, layouts, strict=True)
            for name in names
        }
        self.setLayout(layouts[0])
        if secondary_names:
            columns = create_row((layouts[1], 1), (layouts[2], 1), spacing=28)
            title = f"More settings of {METHODS[method].title}"
            self.more_settings_dialog = Dialog(self, title, columns, ok_text="Done", cancel_text="")
            self.more_settings_dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
            self.more_button = create_button("More settings…", self.more_settings_dialog.open)
            layouts[0].addRow("", create_row(self.more_button, STRETCH))
        for setting in self._setting_fields:
            self.editors[setting.name].setToolTip(setting.metadata["help"])
        if features_combo := self.editors.get("features"):
            features_combo.currentIndexChanged.connect(self._update_visible_rows)
        self._update_visible_rows()

    def get_settings(self) -> dict[str, SettingValue]:
        """Return the values of the settings that apply, by name."""
        values = {name: _read_editor_value(editor) for name, editor in self.editors.items()}
        return {
            setting.name: values[setting.name]
            for setting in self._setting_fields
            if is_setting_applicable(setting, values)
        }

    def set_settings(self, settings: Mapping[str, SettingValue]) -> None:
        """Set the editors to the values in `settings`."""
        for name, value in settings.items():
            _set_editor_value(self.editors[name], value)

    def _update_visible_rows(self) -> None:
        applicable_settings = self.get_settings()
        for name, editor in self.editors.items():
            self._layouts_by_setting[name].setRowVisible(editor, name in applicable_settings)


def _get_setting_title(name: str) -> str:
    return _SETTING_TITLES.get(name) or capitalize_first(name.replace("_", " "))


def _create_editor(workspace: Workspace, setting: Field[Any]) -> Any:
    default = setting.default
    metadata = setting.metadata
    title = _get_setting_title(setting.name)
    if metadata["choices"]:
        combo = ComboBox(title, metadata["choices"].items())
        combo.set_value(default)
        return combo
    if isinstance(default, Cleaning):
        return CleaningField(workspace, default)
    if isinstance(default, bool):
        checkbox = QCheckBox(metadata["help"].removesuffix("."))
        checkbox.setChecked(default)
        return checkbox
    if isinstance(default, int):
        return create_spin_box(title, metadata["span"][0], metadata["span"][1], default)
    if isinstance(default, float):
        smallest_step = metadata["span"][0] or 0.01
        spin_box = _TrimmedDoubleSpinBox(decimals=-floor(log10(smallest_step)))
        spin_box.setStepType(spin_box.StepType.AdaptiveDecimalStepType)
        spin_box.setRange(*metadata["span"])
        spin_box.setValue(default)
        return spin_box
    placeholder = metadata["help"].removesuffix(".")
    if setting.name == "groups":
        return FeatureGroupsField(str(default))
    if setting.name == "vectors":
        return create_path_edit(placeholder, _VECTOR_NAME_FILTER)
    return QLineEdit(str(default), placeholderText=placeholder)


def _set_editor_value(editor: Any, value: SettingValue) -> None:
    if isinstance(editor, ComboBox):
        editor.set_value(value)
    elif isinstance(editor, QCheckBox):
        editor.setChecked(bool(value))
    elif isinstance(editor, QLineEdit):
        editor.setText(str(value))
    else:
        editor.setValue(value)


def _read_editor_value(editor: Any) -> SettingValue:
    if isinstance(editor, QCheckBox):
        return editor.isChecked()
    value: SettingValue = editor.text().strip() if isinstance(editor, QLineEdit) else editor.value()
    return value
