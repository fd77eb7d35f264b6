import itertools

import lloe_native as lloe
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import ball, blobs, triplets


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_long_labels_in_tight_clusters_do_not_overlap():
    names = [f"CFD-BM-{k:03}-007-HO neutral" for k in range(36)]
    ax = lloe.Embedding(blobs(36, 2, 0, centers=4, cluster_std=0.5), lloe.Report(), names).plot(
        color=np.arange(36) % 4
    )
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert [text.get_text() for text in ax.texts] == names
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert len(ax.get_legend().get_texts()) == 4


def test_a_map_one_column_wide_keeps_its_legend_and_its_labels_apart():
    figure, ax = plt.subplots(figsize=(3.5, 3.5))
    result = lloe.Embedding(ball(30, 2, 0), lloe.Report(), [f"item {k}" for k in range(30)])
    result.plot(ax, color=[f"group {k % 3}" for k in range(30)])
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert ax.get_legend().get_window_extent().x1 <= figure.bbox.x1


def test_any_two_axes_can_be_drawn_without_labels():
    result = lloe.Embedding(ball(20, 4, 0), lloe.Report())
    ax = result.plot(axes=(3, 1), labels=False)
    assert np.allclose(ax.collections[0].get_offsets(), result.points[:, [3, 1]])
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.texts)) == ("axis 4", "axis 2", 0)
    with pytest.raises(ValueError, match="below 4"):
        result.plot(axes=(0, 4))


def test_pictures_from_a_folder_stand_at_their_items_points(tmp_path):
    result = lloe.Embedding(ball(3, 2, 0), lloe.Report(), ["blue", "red.png", "green"])
    for k, name in enumerate(["red", "green", "blue"]):
        plt.imsave(tmp_path / f"{name}.png", np.tile(np.eye(3)[k], (8, 6, 1)))
    boxes = result.plot(images=tmp_path).artists
    assert [box.offsetbox.get_data()[0, 0, :3].argmax() for box in boxes] == [2, 0, 1]
    assert np.allclose([box.xy for box in boxes], result.points)
    (tmp_path / "green.png").unlink()
    with pytest.raises(ValueError, match="no picture of green"):
        result.plot(images=tmp_path)


def test_many_points_become_a_density_image():
    points = ball(200_000, 3, 0)
    (image,) = lloe.Embedding(points, lloe.Report()).plot(color=points[:, 2]).images
    opacity = image.get_array()[..., 3]
    assert opacity[len(opacity) // 2].mean() > 0.5
    assert opacity[0, 0] == 0


def test_a_scale_lists_its_items_in_order_with_intervals():
    line = np.array([[3.0], [0], [7], [1], [12]])
    study = lloe.Comparisons.from_triplets(triplets(line, 2000, noise=1), labels=list("cadbe"))
    _, ax = plt.subplots()
    assert lloe.fit(study, 1, n_bootstrap=10, random_state=0).plot(ax) is ax
    assert "".join(tick.get_text() for tick in ax.get_yticklabels()) in ("abcde", "edcba")
    assert len(ax.collections[0].get_segments()) == 5
