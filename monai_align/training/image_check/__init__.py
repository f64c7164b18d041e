"""Training the `FilmCheck` on the chest radiographs of a data set, and on what can be made of them."""

from monai_align.training.image_check.training import train_film_check

__all__ = ["train_film_check"]
