"""The filters, grouped by subject. Importing a module registers its filters.

Parameters have Jinja's names, because users pass them as keywords. A filter that has no result,
such as `first` of an empty list, returns MISSING.
"""

from switchyard.expressions.filters import encoding, lists, numbers, ordering, selection, text, times

__all__ = ["encoding", "lists", "numbers", "ordering", "selection", "text", "times"]
