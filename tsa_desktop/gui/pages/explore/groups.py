"""The Groups tab: compares tweets grouped by keywords or by a field."""

from functools import partial

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tsa_desktop.domain.charts import GROUPS_PREFIX, FacetValue, View
from tsa_desktop.domain.errors import ConflictError, TsaError
from tsa_desktop.domain.topics import KeywordGroups, parse_keyword_groups
from tsa_desktop.gui.pages.explore.base import ExploreTab
from tsa_desktop.gui.pages.explore.chart_card import ChartCard
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.widgets.controls import create_button, create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    create_column,
    create_form,
    create_panel,
    create_row,
)
from tsa_desktop.project import Project

_GROUPS_PLACEHOLDER = (
    "Pfizer = pfizer*, #BioNTech\nModerna = moderna*\nAstraZeneca = astrazeneca, oxford vaccine"
)


class KeywordGroupsDialog(Dialog):
    """Creates a set of keyword groups, or edits `existing_groups`."""

    def __init__(self, tab: GroupsTab, existing_groups: KeywordGroups | None) -> None:
        name_edit = QLineEdit(
            existing_groups.name if existing_groups else "", placeholderText="vaccines"
        )
        groups_edit = QPlainTextEdit(placeholderText=_GROUPS_PLACEHOLDER, tabChangesFocus=True)
        groups_edit.setAccessibleName("Groups")
        description = (
            "Enter one group per line: its name, an equals sign, and its words, phrases or "
            "hashtags, separated by commas. A final * matches any ending."
        )
        items = (
            create_form(("Name", name_edit)),
            create_label(description, "muted", wrap=True),
            (groups_edit, 1),
        )
        super().__init__(tab.window(), "Keyword groups", *items, ok_text="Save")
        self.name_edit = name_edit
        self.groups_edit = groups_edit
        self._tab = tab
        self._existing_groups = existing_groups
        if existing_groups:
            for group, keywords in existing_groups.groups.items():
                groups_edit.appendPlainText(f"{group} = {', '.join(keywords)}")

    def submit(self) -> None:
        name = self.name_edit.text().strip()
        existing_groups = self._existing_groups
        is_new_name = not existing_groups or existing_groups.name.casefold() != name.casefold()
        try:
            groups = parse_keyword_groups(self.groups_edit.toPlainText().splitlines())
            if is_new_name and self._tab.find_keyword_groups(GROUPS_PREFIX + name):
                raise ConflictError(
                    f'A set of groups named "{name}" already exists. Choose another name.'
                )
        except TsaError as error:
            self.set_error(str(error))
            return

        def save_groups(project: Project) -> KeywordGroups:
            saved_groups = project.set_groups(name, groups)
            if existing_groups and is_new_name:
                project.delete_groups(existing_groups.name)
            return saved_groups

        self._tab.workspace.submit_write(save_groups, self._on_saved, on_error=self.set_error)

    def _on_saved(self, groups: KeywordGroups) -> None:
        self._tab.pending_facet_key = GROUPS_PREFIX + groups.name
        self.accept()


class GroupsTab(ExploreTab):
    """Compares label shares, sizes and words across the values of a facet.

    `pending_facet_key` is selected as soon as that facet is available.
    """

    def __init__(self, state: ExploreState) -> None:
        super().__init__(state, "set-split")
        self.pending_facet_key = ""
        self.facet_combo = self.create_combo("Compare by")
        self.value_combo = self.create_combo("Group")
        self.new_button = create_button(
            "New keyword groups…", self._open_new_dialog, icon="plus", role="flat"
        )
        self.edit_button = create_button(
            "Edit…", self._open_edit_dialog, icon="pencil-outline", role="flat"
        )
        self.delete_button = create_button(
            "Delete", self._confirm_delete, icon="delete-outline", role="flat"
        )
        self.sizes_card = ChartCard(state, line_count=8)
        self.shares_card = ChartCard(state, line_count=8)
        self.distinctive_words_card = ChartCard(state)
        self.word_cloud_card = ChartCard(state, line_count=20)
        self._words_panel = create_panel(
            create_column(
                create_row(create_label("The words of"), self.value_combo, STRETCH, spacing=8),
                create_row((self.distinctive_words_card, 1), (self.word_cloud_card, 1), spacing=12),
                spacing=12,
            )
        )
        self.hint_label = create_label(
            "Choose a field, or define groups by their keywords.", "muted"
        )
        toolbar = create_row(
            create_label("Compare by"),
            self.facet_combo,
            self.edit_button,
            self.delete_button,
            STRETCH,
            self.new_button,
            spacing=8,
        )
        self.set_content(
            toolbar, self.hint_label, self.shares_card, self.sizes_card, self._words_panel
        )

    def refresh(self) -> None:
        state = self.state
        group_facets = state.list_facets(lambda key: key.startswith(GROUPS_PREFIX))
        other_facets = state.list_facets(
            lambda key: key != state.task_facet_key and not key.startswith(GROUPS_PREFIX)
        )
        self.show_content()
        self.facet_combo.set_options([*(group_facets or [("", "Choose…")]), *other_facets])
        if state.has_facet(self.pending_facet_key):
            self.facet_combo.set_value(self.pending_facet_key)
            self.pending_facet_key = ""
        key = self.facet_combo.value()
        for action_button in (self.edit_button, self.delete_button):
            action_button.setVisible(key.startswith(GROUPS_PREFIX))
        self.hint_label.setVisible(not key)
        self.shares_card.set_view(
            View(of=state.task_facet_key, by=key)
            if key and state.has_facet(state.task_facet_key)
            else None
        )
        self.sizes_card.set_view(View(of=key) if key else None)
        if key:
            self.load_facet_values(key, self.value_combo, self._show_words)
        else:
            self._show_words(None)

    def find_keyword_groups(self, facet_key: str) -> KeywordGroups | None:
        """Return the saved keyword groups for `facet_key`, ignoring case, or None."""
        group_sets = self.workspace.project.groups()
        return next(
            (
                group_set
                for group_set in group_sets
                if (GROUPS_PREFIX + group_set.name).casefold() == facet_key.casefold()
            ),
            None,
        )

    def _show_words(self, facet_value: FacetValue | None) -> None:
        self._words_panel.setVisible(facet_value is not None)
        self.distinctive_words_card.set_view(
            facet_value and View("distinctive", within=(facet_value,), top=12)
        )
        self.word_cloud_card.set_view(facet_value and View("cloud", within=(facet_value,)))

    def _open_new_dialog(self) -> None:
        KeywordGroupsDialog(self, None).open()

    def _open_edit_dialog(self) -> None:
        KeywordGroupsDialog(self, self.find_keyword_groups(self.facet_combo.value())).open()

    def _confirm_delete(self) -> None:
        name = self.facet_combo.value().removeprefix(GROUPS_PREFIX)
        delete_groups = partial(
            self.workspace.submit_write, lambda project: project.delete_groups(name)
        )
        text = "Its keywords are deleted. The tweets are not affected."
        confirm_action(self, f"Delete “{name}”?", text, "Delete", delete_groups)
