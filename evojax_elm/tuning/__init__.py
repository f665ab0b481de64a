"""Gradient descent on what evolution starts from, and on what it found."""

from evojax_elm.tuning.fine_tune import Tuned, fine_tune
from evojax_elm.tuning.policy_gradient import PolicyGradient
from evojax_elm.tuning.pretrain import pretrain

__all__ = ["PolicyGradient", "Tuned", "fine_tune", "pretrain"]
