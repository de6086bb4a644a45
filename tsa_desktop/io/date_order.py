"""Infer the order of day, month and year from a column of dates."""

from collections.abc import Sequence
from itertools import combinations

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import DateOrder, join_date_options
from tsa_desktop.io.tables import Table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.text.dates import parse_in_each_order


class AmbiguousDateError(FileFormatError):
    """A column does not determine which of `orders` applies to the date `example`."""

    example = ""
    orders: tuple[DateOrder, ...] = ()


def infer_date_order(table: Table, column: str, progress: Progress) -> tuple[DateOrder, str]:
    """Return the order in which every date of `column` is valid, and the date that decides it.

    Raises AmbiguousDateError if there is no such order, or several that give different days.
    """
    valid_orders, deciding_date = list(DateOrder), ""
    # For each pair of orders, the first row that they read as different days.
    conflicts: dict[tuple[DateOrder, DateOrder], tuple[int, str]] = {}
    for row in table.iter_rows():
        progress.raise_if_cancelled()
        if not isinstance(row, tuple):
            continue
        raw_date = row[1].get(column, "").strip()
        dates_by_order = parse_in_each_order(raw_date)
        if not dates_by_order:
            continue
        remaining_orders = [order for order in valid_orders if order in dates_by_order]
        if not remaining_orders:
            orders = [
                order for order in DateOrder if order in dates_by_order or order in valid_orders
            ]
            raise _build_ambiguous_date_error(
                f'{table.format_location(row[0])}: "{raw_date}" and "{deciding_date}" have '
                f"their components in different orders. Pass {join_date_options(orders)}.",
                raw_date,
                orders,
            )
        if remaining_orders != valid_orders:
            valid_orders, deciding_date = remaining_orders, raw_date
        for first, second in combinations(valid_orders, 2):
            if dates_by_order[first] != dates_by_order[second]:
                conflicts.setdefault((first, second), (row[0], raw_date))
    unresolved = [conflicts[pair] for pair in combinations(valid_orders, 2) if pair in conflicts]
    if unresolved:
        row_number, raw_date = min(unresolved)
        if DateOrder.DAY in valid_orders and (DateOrder.DAY, DateOrder.MONTH) not in conflicts:
            valid_orders = [DateOrder.DAY, DateOrder.YEAR]
        raise _build_ambiguous_date_error(
            f'{table.format_location(row_number)}: "{raw_date}" is ambiguous, and no other date '
            f"determines the order of its components. Pass {join_date_options(valid_orders)}.",
            raw_date,
            valid_orders,
        )
    return valid_orders[0], deciding_date


def _build_ambiguous_date_error(
    message: str, example: str, orders: Sequence[DateOrder]
) -> AmbiguousDateError:
    error = AmbiguousDateError(message)
    error.example, error.orders = example, tuple(orders)
    return error
