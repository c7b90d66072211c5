"""What ``fit`` and ``apply`` make of the files: members, a task, and statistics by fold."""
