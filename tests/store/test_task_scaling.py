"""The cost of adding a task does not depend on how many tasks exist."""


def count_sqlite_steps(project, action):
    steps = []
    project._store.db.set_progress_handler(lambda: steps.append(1), 1)
    action()
    project._store.db.set_progress_handler(None, 0)
    return len(steps)


def test_add_task_cost_is_constant(project):
    step_counts = [
        count_sqlite_steps(
            project, lambda index=index: project.add_task(f"task{index}", ["yes", "no"])
        )
        for index in range(40)
    ]
    assert step_counts[-1] < 1.2 * step_counts[1]
    assert [task.name for task in project.tasks()[-40:]] == [f"task{index}" for index in range(40)]
    assert project.task("TASK7").label_names == ("yes", "no")
