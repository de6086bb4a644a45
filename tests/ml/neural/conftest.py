"""Skip the neural tests if their optional libraries are not installed."""

from tsa_desktop.domain.methods import describe_missing_libraries

collect_ignore_glob = ["test_*.py"] if describe_missing_libraries("finetune") else []
