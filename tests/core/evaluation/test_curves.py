from furball.core.evaluation.curves import compute_learning_curves


def create_row(steps, training_win_rate, evaluation_win_rate=None, **task_means):
    means = {"games": 10, "win_rate": training_win_rate} | task_means
    row = {"steps": steps, "entropy": 1.5, "tasks": {"scenario": means}}
    if evaluation_win_rate is not None:
        labels = {"task": "scenario", "side": None, "opponent": "veteran", "is_main": True}
        row["evaluations"] = [labels | {"games": 10, "win_rate": evaluation_win_rate}]
        row["win_rate"] = evaluation_win_rate
    return row


def compute_points(run_metrics, name="win_rate", max_point_count=10):
    curves, source = compute_learning_curves(run_metrics, name, max_point_count)
    return [curve.tolist() for curve in curves], source


EVALUATED_ROWS = [create_row(1, 0.25, 0.5), create_row(2, 0.25), create_row(3, 0.25, 0.75)]


def test_curve_is_drawn_from_the_evaluations():
    assert compute_points([EVALUATED_ROWS]) == ([[[1, 0.5], [3, 0.75]]], "in evaluation vs veteran")


def test_runs_in_one_chart_share_a_source():
    curves, source = compute_points([EVALUATED_ROWS, [create_row(1, 1.0)]])

    assert curves == [[[1, 0.25], [2, 0.25], [3, 0.25]], [[1, 1.0]]]
    assert source == "in training"


def test_evaluations_that_stopped_early_are_not_used():
    _, source = compute_points([[*EVALUATED_ROWS, create_row(100, 1.0)]])

    assert source == "in training"


def test_rows_are_weighted_by_their_episodes():
    rows = [create_row(4, 1.0, games=1), create_row(8, 0.0, games=3)]

    assert compute_points([rows], max_point_count=1)[0] == [[[7, 0.25]]]


def test_unsettled_format_1_rows_are_dropped():
    rows = [create_row(steps, 1 / steps, settled=steps - 1) for steps in (1, 2)]
    rows = [row | row["tasks"]["scenario"] for row in rows]

    assert compute_points([rows])[0] == [[[2, 0.5]]]


def test_loss_metric_has_no_source():
    assert compute_points([EVALUATED_ROWS[:1]], "entropy") == ([[[1, 1.5]]], "")


def test_zero_sum_curve_is_the_mean_of_its_sides_against_random_play():
    labels = {"task": "scenario", "opponent": "random", "is_main": False}
    main = labels | {"side": None, "is_main": True, "mean_return": 0, "return_std": 0}
    sides = [labels | {"side": "a", "mean_return": 1}, labels | {"side": "b", "mean_return": 2}]
    rows = [
        {"steps": 1, "evaluations": [main | {"return.a": 1, "return.b": -1}, *sides]},
        {"steps": 2, "evaluations": sides[:1]},
        {"steps": 3, "evaluations": sides},
    ]

    assert compute_points([rows], "mean_return")[0] == [[[1, 1.5], [3, 1.5]]]
